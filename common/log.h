/* log - one line per event on standard error, as text or as a JSON object.
 *
 * Trust:   arguments may be hostile. The whole line is escaped here, so callers escape nothing.
 *          Logs travel further than the audit trail: never pass a parameter's value or a secret.
 * Threads: any; each line is one write.
 */
#pragma once
#include "common/str.h"

/* A server's lines start with the time. Without this call they start with the program's name. */
void log_as_server(void);

/* For before any other thread exists. False if there is no such format or level. */
MUST_CHECK bool log_set_format(const char *name);
MUST_CHECK bool log_set_level(const char *name);
bool log_shows_debug(void);

void log_debug(const char *format, ...) PRINTF(1, 2);
void log_info(const char *format, ...) PRINTF(1, 2);
void log_warning(const char *format, ...) PRINTF(1, 2);
void log_error(const char *format, ...) PRINTF(1, 2);

/* Until the scope ends, this thread's JSON lines name a request: LOG_ABOUT(.id = row->id). Lines of
 * text have its traceparent alone. */
#define LOG_ABOUT(...)                                                  \
    CLEANUP(log_leave) struct log_subject log_subject_ = {__VA_ARGS__}; \
    log_enter(&log_subject_)

struct log_subject {
    struct str id, request_id, agent, traceparent; /* borrowed; the empty ones are left out */
    const struct log_subject *outer;
};
void log_enter(struct log_subject *subject);
void log_leave(const struct log_subject *subject);
