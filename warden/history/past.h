/* past - past requests in their order, from Postgres or from JSON Lines, as often as needed.
 *
 * Trust:   requests are hostile, and so is every text of a file.
 * Memory:  constant. What a visitor is given is gone when it returns.
 * Errors:  those of a file name the line.
 */
#pragma once
#include "warden/intake/result.h"
#include "warden/policy/policy.h"
#include "warden/store/store.h"

#include <stdio.h>

struct past_request {
    struct str id; /* as `warden audit show` takes it, or "line N" */
    struct str agent;
    int64_t at;
    struct request request;
    struct str findings;  /* empty if its code was not inspected */
    struct str sensitive; /* by the rules of its time: see warden/audit/mask.h */

    /* What became of it, as far as that is known. */
    bool has_verdict, has_status;
    enum verdict verdict;
    struct str rule;
    enum status status;
    bool was_approved; /* by people who were shown it */
};

/* `arena` is the visitor's to use, and ends with the call. */
typedef bool past_visitor(const struct past_request *past, struct arena *arena, void *context,
                          struct error *err);

/* Set `txn`, a snapshot, or else call past_open_file(). */
struct past {
    struct txn *txn;
    int64_t since;
    struct str agent;         /* only this one's requests; empty for all */
    struct str default_agent; /* of a line that names none */
    bool assumes_approval;    /* of a line that has no status */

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
MUST_CHECK bool past_open_file(struct past *past, const char *path, struct error *err);
void past_close(struct past *past);

/* On a terminal, a long reading shows a progress bar with this label. */
MUST_CHECK bool past_each(struct past *past, const char *label, past_visitor *visit, void *context,
                          struct error *err);

/* Rules denied it, or a person rejected it. */
bool past_was_refused(const struct past_request *past);
