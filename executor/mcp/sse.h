/* sse - read a stream of server-sent events, each of which is a message for rpc_client_take().
 *
 * Trust:   the bytes are hostile, and may be split anywhere.
 * Errors:  as in rpc_client.h.
 */
#pragma once
#include "executor/mcp/rpc_client.h"

/* What a client needs to take a stream up again. */
struct sse_place {
    char last_id[1024]; /* of the last whole event; empty if it cannot be named in a header */
    int64_t retry_ms;   /* how long the server asks us to wait first, or -1 */
};

struct sse {
    struct sse_place place;
    char id[sizeof((struct sse_place){0}).last_id]; /* of the event that has begun */
    struct buf data;                                /* of the event that has begun */
    struct buf line;
    bool after_return;
};

#define SSE_START ((struct sse_place){.retry_ms = -1})
struct sse sse_begin(struct sse_place place);
/* Passes over what follows the exchange's answer. */
MUST_CHECK bool sse_take(struct sse *sse, struct exchange *exchange, struct str bytes,
                         struct error *err);
size_t sse_pending(const struct sse *sse); /* bytes of an event that has not ended */
void sse_release(struct sse *sse);
