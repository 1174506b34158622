/* call - one tools/call, from the intake to the delivery of its result.
 *
 * MCP has no id that survives a retry. So a call is taken for the retry of an earlier one with the
 * same tool, arguments, agent and session, if that one's result has not been delivered and its
 * client was no longer waiting when this one came. Postgres remembers that, so the retry may come
 * to any warden. Where delivery is in doubt it did not happen: an old result is then given again,
 * which is better than a second run.
 *
 * A call never blocks. Whoever carries it calls mcp_call_advance() again and again.
 *
 * Memory:  a call lives in the caller's arena.
 */
#pragma once
#include "warden/intake/agent_call.h"
#include "warden/mcp/rpc.h"

struct mcp_caller {
    const struct service *service;
    struct arena *arena;
    struct bearer *bearer;
    const struct rules *rules;
    struct str session;  /* of its requests; may be empty */
    struct str client;   /* the Mcp-Session-Id, within which JSON-RPC ids are unique; or empty */
    struct str revision; /* of MCP */
    struct str peer;     /* its address */
    struct traceparent trace; /* from its header. One in a call's _meta comes first */
    int socket;
    struct waker waker;
};

struct mcp_call;

/* To submit the request, or join it. ERR_INVALID if `params` is malformed. */
MUST_CHECK bool mcp_call_new(const struct mcp_caller *caller, const struct rpc *rpc,
                             struct mcp_call **out, struct error *err);
/* To withdraw the request that the caller's call `id` waits for, unless a later call has joined.
 * It has no answer, and needs no end. */
MUST_CHECK bool mcp_call_new_cancel(const struct mcp_caller *caller, const struct json *id,
                                    struct mcp_call **out, struct error *err);

enum mcp_call_state {
    MCP_CALL_BUSY,    /* go on once the waker is called */
    MCP_CALL_WAITING, /* there is no result yet. This comes every few seconds, for a keep-alive */
    MCP_CALL_DUE,     /* there is a result, or the call has waited long enough: put the answer */
    MCP_CALL_REFUSED, /* it could not begin: see mcp_call_refusal() */
    MCP_CALL_OVER,
};
enum mcp_call_state mcp_call_advance(struct mcp_call *call);
const struct agent_call *mcp_call_refusal(const struct mcp_call *call);
/* It will be due with whatever it finds. */
void mcp_call_hurry(struct mcp_call *call);

bool mcp_call_wants_progress(const struct mcp_call *call);
/* Each adds one message. */
void mcp_call_put_progress(struct mcp_call *call, struct buf *out);
void mcp_call_put_answer(struct mcp_call *call, struct buf *out);
/* Has to come once the client has gone or has the answer, while the call is not busy. Then advance
 * it until it is over, which may take a few seconds. `sent`: all of the answer was written. */
void mcp_call_end(struct mcp_call *call, bool sent);
