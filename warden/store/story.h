/* story - the events of one request. Call it in a snapshot. */
#pragma once
#include "warden/store/search.h"

struct story {
    struct str id, agent;
    struct event_numbers events; /* oldest first; none if there is no such request */
};

/* `name` is a row's id or an agent's own request_id, and may be hostile. `agent` may be empty.
 * ERR_INVALID if it then fits several agents' requests. */
MUST_CHECK bool story_find(struct txn *txn, const struct account *viewer, struct str name,
                           struct str agent, struct story *out, struct error *err);
