/* request_events - the events of a request. Call it in a snapshot. */
#pragma once
#include "warden/store/search.h"

struct request_events {
    struct str id, agent;
    struct event_numbers
        events; /* oldest first, with those taken over; none if there is no such request */
};

/* `name` is a row's id or an agent's own request_id, and may be hostile. `agent` may be empty.
 * ERR_INVALID if it then fits several agents' requests. */
MUST_CHECK bool request_events_find(struct txn *txn, const struct account *viewer, struct str name,
                                    struct str agent, struct request_events *out,
                                    struct error *err);

/* The own events of each of these requests, oldest first. */
MUST_CHECK bool request_events_of_each(struct txn *txn, struct str_list ids,
                                       struct event_numbers **out, struct error *err);
/* What people decided on the requests whose prompt this one took over, and what made that void. */
MUST_CHECK bool request_events_taken_over(struct txn *txn, const struct account *viewer,
                                          struct str id, struct event_numbers *out,
                                          struct error *err);
