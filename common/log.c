#include "common/log.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"
#include "common/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MESSAGE = 4096, MAX_NAME = 128, MAX_ESCAPE = 8 };

enum level { DEBUG, INFO, WARNING, ERROR };
static const char *const level_names[] = {"debug", "info", "warning", "error"};

static bool as_server, as_json;
static enum level lowest = INFO;
static _Thread_local const struct log_subject *current;

void log_as_server(void)
{
    as_server = true;
}

bool log_set_format(const char *name)
{
    as_json = strcmp(name, "json") == 0;
    return as_json || strcmp(name, "text") == 0;
}

bool log_set_level(const char *name)
{
    for (enum level level = DEBUG; level <= ERROR; level++) {
        if (strcmp(name, level_names[level]) == 0) {
            lowest = level;
            return true;
        }
    }
    return false;
}

bool log_shows_debug(void)
{
    return lowest == DEBUG;
}

void log_enter(struct log_subject *subject)
{
    subject->outer = current;
    current = subject;
}

void log_leave(const struct log_subject *subject)
{
    current = subject->outer;
}

static void put_text(struct buf *line, enum level level, const char *message)
{
    if (as_server)
        buf_printf(line, "%s ", clock_format(clock_now()).text);
    buf_printf(line, "%s: ", program_invocation_short_name);
    if (level != INFO)
        buf_printf(line, "%s: ", level_names[level]);
    text_add_visible(line, str_from(message), TEXT_ONE_LINE);
    if (current && current->traceparent.len)
        buf_printf(line, " " TRACE_HEADER "=%.*s", STR_ARG(current->traceparent));
}

static void put_json(struct buf *line, enum level level, const char *message)
{
    json_open(line, NULL, '{');
    json_put_text(line, "time", clock_format(clock_now()).text);
    json_put_text(line, "level", level_names[level]);
    json_put_text(line, "program", program_invocation_short_name);
    json_put_text(line, "message", message);
    if (current) {
        json_put_optional(line, "id", text_prefix(current->id, MAX_NAME));
        json_put_optional(line, "request_id", text_prefix(current->request_id, MAX_NAME));
        json_put_optional(line, "agent", text_prefix(current->agent, MAX_NAME));
        json_put_optional(line, TRACE_HEADER, current->traceparent);
        json_put_optional(line, "trace_id", traceparent_trace_id(current->traceparent));
    }
    json_close(line, '}');
}

PRINTF(2, 0) static void write_line(enum level level, const char *format, va_list args)
{
    if (level < lowest)
        return;
    const int saved = errno;
    char message[MAX_MESSAGE + sizeof "..."] = "";
    if (vsnprintf(message, MAX_MESSAGE, format, args) >= MAX_MESSAGE)
        memcpy(message + MAX_MESSAGE - 1, "...", sizeof "...");

    CLEANUP(buf_release) struct buf line = buf_with_limit(MAX_ESCAPE * sizeof message);
    (as_json ? put_json : put_text)(&line, level, message);
    buf_add_byte(&line, '\n');

    struct error err = {0};
    struct str text = {0};
    fputs(buf_finish(&line, &text, &err) ? text.ptr : "out of memory while logging\n", stderr);
    errno = saved;
}

#define DEFINE_LEVEL(name, level)        \
    void name(const char *format, ...)   \
    {                                    \
        va_list args;                    \
        va_start(args, format);          \
        write_line(level, format, args); \
        va_end(args);                    \
    }

DEFINE_LEVEL(log_debug, DEBUG)
DEFINE_LEVEL(log_info, INFO)
DEFINE_LEVEL(log_warning, WARNING)
DEFINE_LEVEL(log_error, ERROR)
