/* request_log - past requests in their order, from Postgres or from JSON Lines, as often as needed.
 *
 * Trust:   requests are hostile, and so is every text of a file.
 * Memory:  constant. What a visitor is given is gone when it returns.
 * Errors:  those of a file name the line.
 */
#pragma once
#include "warden/model/result.h"
#include "warden/policy/policy.h"
#include "warden/store/store.h"

#include <stdio.h>

struct past_request {
    struct str id; /* as `warden audit show` takes it, or "line N" */
    struct str agent;
    int64_t at;
    struct request request;
    struct str task, output;    /* as in warden/policy/sources/history.h; may be empty */
    struct str findings;        /* empty if its code was not inspected */
    const struct json *changes; /* NULL if its staged changes were not listed */
    struct str sensitive;       /* by the rules of its time: see warden/model/mask.h */

    /* What became of it, as far as that is known. */
    bool has_verdict, has_status;
    enum verdict verdict;
    struct str rule;
    enum status status;
    bool was_approved; /* by people who were shown it */
};

/* `arena` is the visitor's to use, and ends with the call. */
typedef bool request_log_visitor(const struct past_request *past, struct arena *arena,
                                 void *context, struct error *err);

/* Set `txn`, a snapshot, or else call request_log_open_file(). */
struct request_log {
    struct txn *txn;
    int64_t since;
    struct str agent;         /* only this one's requests; empty for all */
    struct str default_agent; /* of a line that names none */
    bool assumes_approval;    /* of a line that has no status */
    bool wants_sources;       /* else the database gives no tasks and no outputs */

    /* Of the last reading. */
    int64_t count;
    int64_t malformed; /* what was no request, and so is invalid by any rules */
    struct error first_malformed;

    /* The rest is ours. */
    FILE *file;
    const char *name;
    int64_t size, opened_at;
};

/* "-" is standard input. */
MUST_CHECK bool request_log_open_file(struct request_log *log, const char *path, struct error *err);
void request_log_close(struct request_log *log);

/* On a terminal, a long reading shows a progress bar with this label. */
MUST_CHECK bool request_log_each(struct request_log *log, const char *label,
                                 request_log_visitor *visit, void *context, struct error *err);

/* Rules denied it, or a person rejected it. */
bool request_log_was_refused(const struct past_request *past);
