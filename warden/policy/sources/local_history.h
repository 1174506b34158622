/* local_history - earlier requests in memory, for commands that have no server. See history.h.
 *
 * Memory:  it copies what it keeps, and drops the oldest beyond a fixed size. The zeroed one is
 *          empty; end it with local_history_release().
 */
#pragma once
#include "warden/policy/policy.h"

#include <sys/queue.h>

struct local_history {
    TAILQ_HEAD(kept_requests, kept_request) kept; /* newest first */
    size_t count, bytes;
};

/* Keeps it, if the rules have a use for it. `may_vouch` is not looked at. */
MUST_CHECK bool local_history_add(struct local_history *history, const struct rules *rules,
                                  const struct state_owner *owner, const struct earlier *earlier,
                                  struct error *err);
/* *out points into the local history, until that next changes. */
MUST_CHECK bool local_history_find(const struct local_history *history,
                                   const struct state_owner *owner, int64_t now_ms,
                                   struct arena *arena, struct history *out, struct error *err);
void local_history_release(struct local_history *history);

/* For an allow, or an ask that was approved. It lacks its ids, its output and `succeeded`. */
struct earlier history_entry(const struct request *request, const struct decision *decision,
                             int64_t now_ms);
/* An `output` for history.h, from the value that a tool gave. */
MUST_CHECK bool history_output_of(struct arena *arena, const struct json *value, struct str *out,
                                  struct error *err);
