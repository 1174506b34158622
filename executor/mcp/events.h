/* events - read a stream of server-sent events, each of which is a message for link_take().
 *
 * Trust:   the bytes are hostile, and may be split anywhere.
 * Errors:  as in link.h.
 */
#pragma once
#include "executor/mcp/link.h"

struct events {
    struct buf data; /* of the event that has begun */
    struct buf line;
    bool after_return;
};

struct events events_begin(void);
/* Passes over what follows the exchange's answer. */
MUST_CHECK bool events_take(struct events *events, struct exchange *exchange, struct str bytes,
                            struct error *err);
size_t events_pending(const struct events *events); /* bytes of an event that has not ended */
void events_release(struct events *events);
