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

static bool next_event(void *call, struct buf *out)
{
    mcp_call_wait(call);
    if (!mcp_call_is_due(call)) {
        put_keepalive(call, out);
        return true;
    }
    buf_add_text(out, "event: message\ndata: ");
    mcp_call_put_answer(call, out);
    buf_add_text(out, "\n\n");
    return false;
}

static void end_call(void *call, bool sent)
{
    mcp_call_end(call, sent);
}

static bool answer_call(struct exchange *x, struct mcp_call *call, struct error *err)
{
    const struct str accepted = exchange_header(x, "Accept");
    x->reply.stream = (struct reply_stream){.context = call, .end = end_call};
    if (!mcp_call_is_due(call) && str_find(accepted, STR(MEDIA_EVENTS)) < accepted.len) {
        if (!exchange_add_header(x, "X-Accel-Buffering", err, "no"))
            return false;
        put_keepalive(call, exchange_reply(x, MHD_HTTP_OK, MEDIA_EVENTS));
        x->reply.stream.more = next_event;
        x->reply.stream.ms = mcp_call_max_wait_ms(x->service->config);
        return true;
    }
    while (!mcp_call_is_due(call))
        mcp_call_wait(call);
    mcp_call_put_answer(call, exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON));
    return true;
}

bool mcp_post(struct exchange *x, struct error *err)
{
    struct mcp_caller caller = {
        .service = x->service,
        .arena = &x->arena,
        .token = auth_bearer_token(x),
        .bearer = *x->bearer,
        .client = exchange_header(x, "Mcp-Session-Id"),
        .socket = exchange_socket(x),
    };
    const struct mcp_headers headers = {
        .version = exchange_header(x, "MCP-Protocol-Version"),
        .method = exchange_header(x, "Mcp-Method"),
        .name = exchange_header(x, "Mcp-Name"),
    };
    struct mcp_answer answer = {.body = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON)};
    if (!agent_api_session(x, &caller.session, err) ||
        !arena_copy(&x->arena, str_from(exchange_peer(x).address), &caller.peer, err) ||
        !mcp_server_answer(&caller, &headers, x->body, &answer, err))
        return false;
    x->reply.status = answer.status;
    if (answer.call)
        return answer_call(x, answer.call, err);
    return !answer.initialized ||
           exchange_add_header(x, "Mcp-Session-Id", err, "%s", digest_random().hex);
}
