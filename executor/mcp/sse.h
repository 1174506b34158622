/* sse - read a stream of server-sent events, each of which is a message for rpc_client_take().
 *
 * Trust:   the bytes are hostile, and may be split anywhere.
 * Errors:  as in rpc_client.h.
 */
#pragma once
#include "executor/mcp/rpc_client.h"

struct sse {
    struct buf data; /* of the event that has begun */
    struct buf line;
    bool after_return;
};

struct sse sse_begin(void);
/* Passes over what follows the exchange's answer. */
MUST_CHECK bool sse_take(struct sse *sse, struct exchange *exchange, struct str bytes,
                         struct error *err);
size_t sse_pending(const struct sse *sse); /* bytes of an event that has not ended */
void sse_release(struct sse *sse);
