/* request_history - the requests that the rules have judged, with their first verdicts, read back.
 *
 * Memory:  rows come a page at a time. What a visitor is given is gone when it returns.
 */
#pragma once
#include "warden/store/store.h"

struct request_history_row {
    struct str id, agent, session_id, body, findings, sensitive;
    struct str listing;      /* the result of the job that listed its staged changes, or empty */
    struct str task, output; /* as in warden/policy/sources/history.h, if they were asked for */
    int64_t created_at;
    bool session_is_tied, in_cell;
    struct str verdict, rule; /* as the trail first has them */
    struct str status;
    bool was_answered; /* people were shown this very request, and decided */
};
typedef bool request_history_visitor(const struct request_history_row *row, void *context,
                                     struct error *err);

/* An empty `agent` means all. The count is an upper bound. */
MUST_CHECK bool request_history_count(struct txn *txn, int64_t since, struct str agent,
                                      int64_t *count, struct error *err);
/* Oldest first. */
MUST_CHECK bool request_history_each(struct txn *txn, int64_t since, struct str agent,
                                     bool with_sources, request_history_visitor *visit,
                                     void *context, struct error *err);
