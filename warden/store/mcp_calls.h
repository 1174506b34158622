/* mcp_calls - the MCP calls whose results have not been delivered. warden/mcp/call.h says why.
 *
 * A call's *holder* names the exchange that came for its result last. The call is *held* until that
 * one leaves. A client may have hung up unnoticed, and a warden may have died, so an equal call
 * that finds it held asks for a sign of life. If none comes in five seconds, the holder counts as
 * gone.
 *
 * Only the holder may settle a call. To settle is to take a ticket, then to deliver or withdraw,
 * and then to end or to keep the call. Meanwhile it is held by the ticket.
 */
#pragma once
#include "warden/store/store.h"

struct mcp_calls_arrival {
    struct str call; /* the same for equal calls */
    struct str holder, agent;
    int64_t at;        /* the time of its first try */
    bool is_connected; /* if not, it is not recorded beside an equal call */
};

/* Replaces *request_id with that of an equal call whose holder had gone when this one came. If
 * there is none, records the call under *request_id. Leaves it empty if that cannot be told yet. */
MUST_CHECK bool mcp_calls_join(struct txn *txn, const struct mcp_calls_arrival *arrival,
                               struct str *request_id, struct error *err);
/* Makes `holder` that of the request's call, if it has one. */
MUST_CHECK bool mcp_calls_rejoin(struct txn *txn, struct str agent, struct str request_id,
                                 struct str holder, struct error *err);
/* The sign of life: the client was still there after `txn` began. Writes nothing unless asked. */
MUST_CHECK bool mcp_calls_confirm(struct txn *txn, struct str holder, struct str request_id,
                                  struct error *err);
/* From now on a retry may join. `is_connected`: the client is still there. */
MUST_CHECK bool mcp_calls_leave(struct txn *txn, struct str holder, struct str request_id,
                                bool is_connected, struct error *err);
/* Takes the holder's call for the id `wanted` or, if that is empty, its latest. *request_id is
 * empty if it holds none. */
MUST_CHECK bool mcp_calls_take(struct txn *txn, struct str holder, struct str wanted,
                               struct str ticket, struct str *request_id, struct error *err);
MUST_CHECK bool mcp_calls_end(struct txn *txn, struct str ticket, struct error *err);
MUST_CHECK bool mcp_calls_keep(struct txn *txn, struct str ticket, struct error *err);
/* Those that nobody came for in a day, nor in the day after their request ended. */
MUST_CHECK bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err);
