/* call - one tools/call, from the intake to the delivery of its result.
 *
 * MCP has no id that survives a retry. So a call is taken for the retry of an earlier one with the
 * same tool, arguments, agent and session, if that one's result has not been delivered and its
 * client was no longer waiting when this one came. Postgres remembers that, so the retry may come
 * to any warden. Where delivery is in doubt it did not happen: an old result is then given again,
 * which is better than a second run.
 *
 * Memory:  a call lives in the caller's arena.
 */
#pragma once
#include "warden/intake/http_intake.h"
#include "warden/mcp/rpc.h"

struct mcp_caller {
    const struct service *service;
    struct arena *arena;
    struct str token; /* is checked again while a call waits */
    struct bearer bearer;
    struct str session; /* of its requests; may be empty */
    struct str client;  /* the Mcp-Session-Id, within which JSON-RPC ids are unique; or empty */
    struct str peer;    /* its address, followed by a NUL */
    int socket;
};

struct mcp_call;

/* Submits the request, or joins it. ERR_INVALID if `params` is malformed. */
MUST_CHECK bool mcp_call_start(const struct mcp_caller *caller, const struct rpc *rpc,
                               struct mcp_call **out, struct error *err);
/* Whether it is time for the answer: there is a result, or the call has waited long enough. */
bool mcp_call_is_due(const struct mcp_call *call);
/* Returns when it is due, and else after a few seconds. */
void mcp_call_wait(struct mcp_call *call);
bool mcp_call_wants_progress(const struct mcp_call *call);
/* Each adds one message. */
void mcp_call_put_progress(struct mcp_call *call, struct buf *out);
void mcp_call_put_answer(struct mcp_call *call, struct buf *out);
/* Has to follow every start. `sent`: all of the answer was written. May take a few seconds. */
void mcp_call_end(struct mcp_call *call, bool sent);

/* Withdraws the request that the caller's call `id` waits for, unless a later call has joined. */
MUST_CHECK bool mcp_call_cancel(const struct mcp_caller *caller, const struct json *id,
                                struct error *err);

/* The longest that a call waits, in ms. */
int64_t mcp_call_max_wait_ms(const struct config *config);
