/* mcp_calls - the MCP calls whose results have not been delivered. warden/mcp/call.h says why.
 *
 * A call's *holder* names the exchange that came for its result last, and only that one may settle
 * it. To settle is to take a ticket, then to deliver or withdraw, and then to end or to keep the
 * call. Meanwhile it is busy and cannot be joined; if the warden dies, that passes in seconds.
 */
#pragma once
#include "warden/store/store.h"

/* Records the call under *request_id, or else replaces that with the id which it has already.
 * *request_id is left empty if the call is busy. */
MUST_CHECK bool mcp_calls_join(struct txn *txn, struct str call, struct str holder,
                               struct str agent, struct str *request_id, struct error *err);
/* Makes `holder` that of the request's call, if it has one that is not busy. */
MUST_CHECK bool mcp_calls_rejoin(struct txn *txn, struct str agent, struct str request_id,
                                 struct str holder, struct error *err);
/* Takes the holder's call for the id `wanted` or, if that is empty, its latest. *request_id is
 * empty if it holds none. */
MUST_CHECK bool mcp_calls_take(struct txn *txn, struct str holder, struct str wanted,
                               struct str ticket, struct str *request_id, struct error *err);
MUST_CHECK bool mcp_calls_end(struct txn *txn, struct str ticket, struct error *err);
MUST_CHECK bool mcp_calls_keep(struct txn *txn, struct str ticket, struct error *err);
/* Those that nobody came for in a day, nor in the day after their request ended. */
MUST_CHECK bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err);
