/* MCP's streamable HTTP. warden/mcp/ makes the answers; this carries them. */
#include "warden/mcp/server.h"
#include "warden/web/auth.h"
#include "warden/web/handlers.h"

#define MEDIA_EVENTS "text/event-stream"

/* Host is not looked at: under DNS rebinding it is the attacker's too. */
bool mcp_guard(struct exchange *x, struct error *err)
{
    const struct str origin = exchange_header(x, "Origin");
    if (!origin.ptr || (origin.len && exchange_is_own_origin(x, origin)))
        return agent_api_guard(x, err);
    return exchange_json_error(x, MHD_HTTP_FORBIDDEN, "Pages of other sites may not call this.");
}

/* Without progress, a comment keeps proxies from giving up. */
static void put_keepalive(struct mcp_call *call, struct buf *out)
{
    const bool has_progress = mcp_call_wants_progress(call);
    buf_add_text(out, has_progress ? "event: message\ndata: " : ": waiting");
    if (has_progress)
        mcp_call_put_progress(call, out);
    buf_add_text(out, "\n\n");
}

static bool next_event(struct exchange *x, struct error *err)
{
    (void)err;
    struct mcp_call *call = x->state;
    const enum mcp_call_state state = mcp_call_advance(call);
    if (state == MCP_CALL_BUSY) {
        x->next = next_event;
    } else if (state == MCP_CALL_WAITING) {
        put_keepalive(call, &x->reply.body);
        x->reply.more = next_event;
    } else {
        buf_add_text(&x->reply.body, "event: message\ndata: ");
        mcp_call_put_answer(call, &x->reply.body);
        buf_add_text(&x->reply.body, "\n\n");
    }
    return true;
}

/* For a cancellation, and for a call that has ended. */
static bool see_through(struct exchange *x, struct error *err)
{
    const enum mcp_call_state state = mcp_call_advance(x->state);
    if (state == MCP_CALL_BUSY)
        x->next = see_through;
    return state != MCP_CALL_REFUSED || agent_api_refuse(x, mcp_call_refusal(x->state), err);
}

static bool end_call(struct exchange *x, struct error *err)
{
    mcp_call_end(x->state, x->reply.sent && x->reply.status == MHD_HTTP_OK);
    return see_through(x, err);
}

static bool answer_call(struct exchange *x, struct error *err)
{
    struct mcp_call *call = x->state;
    if (x->is_crowded)
        mcp_call_hurry(call);
    enum mcp_call_state state = mcp_call_advance(call);
    if (state == MCP_CALL_WAITING) {
        const struct str accepted = exchange_header(x, "Accept");
        if (str_find(accepted, STR(MEDIA_EVENTS)) < accepted.len) {
            if (!exchange_add_header(x, "X-Accel-Buffering", err, "no"))
                return false;
            put_keepalive(call, exchange_reply(x, MHD_HTTP_OK, MEDIA_EVENTS));
            x->reply.more = next_event;
            return true;
        }
        state = mcp_call_advance(call);
    }
    if (state == MCP_CALL_BUSY)
        x->next = answer_call;
    else if (state == MCP_CALL_DUE)
        mcp_call_put_answer(call, exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON));
    return state != MCP_CALL_REFUSED || agent_api_refuse(x, mcp_call_refusal(call), err);
}

bool mcp_post(struct exchange *x, struct error *err)
{
    struct mcp_caller caller = {
        .service = x->service,
        .arena = &x->arena,
        .bearer = &x->bearer,
        .rules = x->rules,
        .client = exchange_header(x, "Mcp-Session-Id"),
        .trace = traceparent_read(exchange_header(x, TRACE_HEADER)),
        .socket = exchange_socket(x),
        .waker = x->waker,
    };
    const struct mcp_headers headers = {
        .version = exchange_header(x, "MCP-Protocol-Version"),
        .method = exchange_header(x, "Mcp-Method"),
        .name = exchange_header(x, "Mcp-Name"),
    };
    /* Clients have named their revision since the one after this. */
    caller.revision = headers.version.len ? str_trim(headers.version) : STR("2025-03-26");
    struct mcp_answer answer = {.body = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON)};
    if (!agent_api_session(x, &caller.session, err) ||
        !arena_copy(&x->arena, str_from(exchange_peer(x).address), &caller.peer, err) ||
        !mcp_server_answer(&caller, &headers, x->body, &answer, err))
        return false;
    x->reply.status = answer.status;
    x->state = answer.call ?: answer.cancel;
    x->reply.end = answer.call ? end_call : NULL;
    if (x->state)
        return (answer.call ? answer_call : see_through)(x, err);
    return (!answer.initialized ||
            exchange_add_header(x, "Mcp-Session-Id", err, "%s", digest_random().hex)) &&
           (x->bearer_is_checked || agent_api_check(x, err));
}
