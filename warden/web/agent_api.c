/* The agents' routes: list tools; submit, cancel and wait for requests. See docs/api.md. */
#include "common/clock.h"
#include "warden/intake/http_intake.h"
#include "warden/intake/long_poll.h"
#include "warden/policy/catalog.h"
#include "warden/web/auth.h"
#include "warden/web/handlers.h"

bool agent_api_guard(struct exchange *x, struct error *err)
{
    struct bearer *bearer = x->bearer = ARENA_NEW(&x->arena, struct bearer, 1, err);
    if (!bearer || !http_intake_identify(x->service, &x->arena, auth_bearer_token(x), bearer, err))
        return false;
    if (bearer->agent)
        return true;
    if (bearer->name.len)
        return exchange_json_error(x, MHD_HTTP_FORBIDDEN,
                                   "The rules do not have this token's agent.");
    return auth_ask_for_token(
        x,
        "This needs an agent's token that is neither revoked nor expired, as "
        "\"Authorization: Bearer TOKEN\". `warden agent token NAME` makes one.",
        err);
}

static bool read_wait(struct exchange *x, int64_t *seconds, struct error *err)
{
    return exchange_query_int(x, "wait", 0, LONG_POLL_MAX_SECONDS, seconds, err);
}

static bool answer(struct exchange *x, struct str request_id, int64_t seconds, struct error *err)
{
    struct request_status status = {0};
    if (!http_intake_look(x->service, &x->arena, x->bearer, request_id, &status, err))
        return false;
    if (status.result.len && !status.final && seconds) {
        if (!long_poll_wait(x->service->long_poll, x->bearer->name, status.id, seconds * SECOND_MS,
                            exchange_socket(x)) &&
            !exchange_add_header(x, "Retry-After", err, "1"))
            return false;
        /* The token may have been revoked meanwhile. */
        if (!agent_api_guard(x, err))
            return false;
        if (x->reply.status)
            return true;
        if (!http_intake_look(x->service, &x->arena, x->bearer, request_id, &status, err))
            return false;
    }
    if (!status.result.len)
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND,
                                   "You have no request with this request_id.");
    buf_add(exchange_reply(x, status.final ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, MEDIA_JSON),
            status.result);
    return true;
}

bool agent_api_submit(struct exchange *x, struct error *err)
{
    int64_t seconds = 0;
    struct request_id id;
    return read_wait(x, &seconds, err) &&
           http_intake_submit(x->service, x->bearer, exchange_peer(x).address, STR(""), x->body,
                              &id, err) &&
           answer(x, str_from(id.text), seconds, err);
}

static bool check_id(struct str id, struct error *err)
{
    return request_is_id(id) ||
           fail(err, ERR_INVALID, "a request_id is 1 to 128 characters of A-Z a-z 0-9 _ . : -");
}

bool agent_api_fetch(struct exchange *x, struct error *err)
{
    int64_t seconds = 0;
    return check_id(x->path_arg, err) && read_wait(x, &seconds, err) &&
           answer(x, x->path_arg, seconds, err);
}

bool agent_api_cancel(struct exchange *x, struct error *err)
{
    int64_t seconds = 0;
    struct request_id id;
    return check_id(x->path_arg, err) && read_wait(x, &seconds, err) &&
           http_intake_cancel(x->service, x->bearer, exchange_peer(x).address, STR(""), x->path_arg,
                              &id, err) &&
           answer(x, str_from(id.text), seconds, err);
}

bool agent_api_session(struct exchange *x, struct str *out, struct error *err)
{
    const struct str tied = x->bearer->session;
    if (!exchange_query(x, "session", out, err))
        return false;
    if (!out->ptr)
        *out = tied;
    else if (!request_is_session(*out))
        return fail(err, ERR_INVALID, "\"session\" is 1 to 64 characters of A-Z a-z 0-9 _ -");
    return !tied.len || str_equal(*out, tied) ||
           fail(err, ERR_INVALID, "your token is tied to the session \"%.*s\"", STR_ARG(tied));
}

bool agent_api_list_tools(struct exchange *x, struct error *err)
{
    struct str name = {0}, session = {0};
    enum catalog_format format = CATALOG_WARDEN;
    if (!exchange_query(x, "format", &name, err) ||
        (name.ptr && !catalog_format_named(name, &format, err)) ||
        !agent_api_session(x, &session, err))
        return false;
    const struct doc tools = doc_array(exchange_reply_json(x, MHD_HTTP_OK), "tools");
    return catalog_put(&x->arena, tools, x->bearer->rules, x->bearer->agent, session, format, err);
}
