/* The agents' routes: list tools; submit, cancel and wait for requests. See docs/api.md. */
#include "common/clock.h"
#include "warden/intake/http_intake.h"
#include "warden/intake/intake.h"
#include "warden/intake/long_poll.h"
#include "warden/policy/catalog.h"
#include "warden/request/decision.h"
#include "warden/request/output_report.h"
#include "warden/runtime/quota.h"
#include "warden/web/auth.h"
#include "warden/web/handlers.h"

struct api_call {
    struct agent_call intake;
    struct long_poll_waiter waiter;
    int64_t wait_ms;
};

static struct api_call *new_call(struct exchange *x, struct error *err)
{
    struct api_call *call = x->state = ARENA_NEW(&x->arena, struct api_call, 1, err);
    if (call)
        call->intake =
            (struct agent_call){.bearer = &x->bearer, .arena = &x->arena, .waker = x->waker};
    return call;
}

static bool hand_in(struct exchange *x, handler_fn *next)
{
    x->next = next;
    http_intake_add(x->service->http_intake, &((struct api_call *)x->state)->intake);
    return true;
}

static bool ask_for_token(struct exchange *x, struct error *err)
{
    return auth_ask_for_token(
        x,
        "This needs an agent's token that is neither revoked nor expired, as "
        "\"Authorization: Bearer TOKEN\". `warden agent token NAME` makes one.",
        err);
}

static bool refuse_stranger(struct exchange *x)
{
    return exchange_json_error(x, MHD_HTTP_FORBIDDEN, "The rules do not have this token's agent.");
}

bool agent_api_refuse(struct exchange *x, const struct agent_call *call, struct error *err)
{
    x->reply.header_count = 0;
    if (call->outcome == AGENT_CALL_BAD_TOKEN)
        return ask_for_token(x, err);
    if (call->outcome == AGENT_CALL_NO_AGENT)
        return refuse_stranger(x);
    *err = call->failure;
    return false;
}

static bool admit(struct exchange *x, struct error *err)
{
    const struct api_call *call = x->state;
    if (call->intake.outcome != AGENT_CALL_DONE)
        return agent_api_refuse(x, &call->intake, err);
    x->bearer_is_checked = true;
    if (!x->rules && !active_rules_borrow(x->service->active_rules, &x->arena, &x->rules, err))
        return false;
    return rules_agent(x->rules, x->bearer.name) || refuse_stranger(x);
}

bool agent_api_check(struct exchange *x, struct error *err)
{
    return new_call(x, err) && hand_in(x, admit);
}

bool agent_api_guard(struct exchange *x, struct error *err)
{
    const struct str token = auth_bearer_token(x);
    if (token.len == 0)
        return ask_for_token(x, err);
    x->bearer =
        (struct bearer){digest_of(token), .in_cell = tokens_agent_kind(token) == TOKEN_CELL};
    const struct bearer *last = x->last_bearer;
    if (!last || !digest_same_secret(str_from(last->token.hex), str_from(x->bearer.token.hex)))
        return agent_api_check(x, err);
    if (!arena_copy(&x->arena, last->name, &x->bearer.name, err) ||
        !arena_copy(&x->arena, last->session, &x->bearer.session, err) ||
        !active_rules_borrow(x->service->active_rules, &x->arena, &x->rules, err))
        return false;
    return rules_agent(x->rules, x->bearer.name) || agent_api_check(x, err);
}

static bool refuse_unknown(struct exchange *x)
{
    return exchange_json_error(x, MHD_HTTP_NOT_FOUND, "You have no request with this request_id.");
}

static bool answer(struct exchange *x, struct error *err);

/* That checks the token too, which may have been revoked meanwhile. */
static bool look_again(struct exchange *x, struct error *err)
{
    (void)err;
    struct agent_call *intake = &((struct api_call *)x->state)->intake;
    intake->body = (struct str){0};
    intake->request_id = intake->status.request_id;
    return hand_in(x, answer);
}

static bool answer(struct exchange *x, struct error *err)
{
    struct api_call *call = x->state;
    const struct request_status *status = &call->intake.status;
    if (call->intake.outcome != AGENT_CALL_DONE)
        return agent_api_refuse(x, &call->intake, err);
    if (!status->result.len)
        return refuse_unknown(x);
    const bool would_wait = !status->final && call->wait_ms;
    if (would_wait && !x->is_crowded) {
        const int64_t now = clock_monotonic_ms();
        call->waiter = (struct long_poll_waiter){.id = status->id,
                                                 .since = now,
                                                 .until = now + TAKE_LEAVING(call->wait_ms, 0),
                                                 .socket = exchange_socket(x),
                                                 .waker = x->waker};
        x->next = look_again;
        long_poll_wait(x->service->long_poll, &call->waiter);
        return true;
    }
    buf_add(exchange_reply(x, status->final ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, MEDIA_JSON),
            status->result);
    return !would_wait || exchange_add_header(x, "Retry-After", err, "1");
}

/* NULL if it fails. */
static struct agent_call *begin_call(struct exchange *x, struct error *err)
{
    int64_t seconds = 0;
    struct api_call *call = NULL;
    if (!exchange_query_int(x, "wait", 0, LONG_POLL_MAX_SECONDS, &seconds, err) ||
        !(call = new_call(x, err)) ||
        !arena_copy(&x->arena, str_from(exchange_peer(x).address), &call->intake.peer, err))
        return NULL;
    call->wait_ms = seconds * SECOND_MS;
    call->intake.trace = traceparent_read(exchange_header(x, TRACE_HEADER));
    return &call->intake;
}

bool agent_api_submit(struct exchange *x, struct error *err)
{
    struct agent_call *call = begin_call(x, err);
    if (call)
        call->body = x->body.ptr ? x->body : STR("");
    return call && hand_in(x, answer);
}

static bool check_id(struct str id, struct error *err)
{
    return request_is_id(id) ||
           fail(err, ERR_INVALID, "a request_id is 1 to 128 characters of A-Z a-z 0-9 _ . : -");
}

bool agent_api_fetch(struct exchange *x, struct error *err)
{
    struct agent_call *call = check_id(x->path_arg, err) ? begin_call(x, err) : NULL;
    if (call)
        call->request_id = x->path_arg;
    return call && hand_in(x, answer);
}

static bool put_piece(struct exchange *x, const struct agent_call *call, struct error *err)
{
    const struct kept_read *read = call->read;
    const struct json *result = NULL;
    if (!json_parse(&x->arena, call->status.result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    CLEANUP(buf_release) struct buf base64 = buf_with_limit(2 * KEPT_READ_BYTES);
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "request_id", call->request_id);
    doc_string(out, "part", read->part);
    doc_int(out, "offset", read->offset);
    doc_int(out, "size", read->size);
    if (kept_parts_next(read))
        doc_int(out, "next_offset", kept_parts_next(read));
    doc_value(out, "marks", json_get(result, "marks"));
    if (read->is_binary) {
        digest_add_base64(&base64, read->bytes);
        doc_string(out, "base64", doc_built(out, &base64));
    } else {
        doc_string(out, "text", read->bytes);
    }
    return true;
}

static bool answer_read(struct exchange *x, struct error *err)
{
    static const unsigned statuses[] = {[KEPT_UNKNOWN] = MHD_HTTP_NOT_FOUND,
                                        [KEPT_GONE] = MHD_HTTP_GONE,
                                        [KEPT_PAST_END] = MHD_HTTP_BAD_REQUEST};
    const struct agent_call *call = &((struct api_call *)x->state)->intake;
    if (call->outcome != AGENT_CALL_DONE)
        return agent_api_refuse(x, call, err);
    if (!call->status.result.len)
        return refuse_unknown(x);
    return call->read->outcome == KEPT_FOUND
               ? put_piece(x, call, err)
               : exchange_json_error(x, statuses[call->read->outcome], call->read->problem.ptr);
}

bool agent_api_read(struct exchange *x, struct error *err)
{
    struct api_call *call = check_id(x->path_arg, err) ? new_call(x, err) : NULL;
    struct kept_read *read = call ? ARENA_NEW(&x->arena, struct kept_read, 1, err) : NULL;
    if (!read)
        return false;
    read->length = KEPT_READ_BYTES;
    if (!exchange_query(x, "part", &read->part, err) ||
        !exchange_query_int(x, "offset", 0, INT32_MAX, &read->offset, err) ||
        !exchange_query_int(x, "length", 1, KEPT_READ_BYTES, &read->length, err))
        return false;
    if (!read->part.ptr)
        read->part = STR("stdout");
    call->intake.request_id = x->path_arg;
    call->intake.read = read;
    return hand_in(x, answer_read);
}

bool agent_api_cancel(struct exchange *x, struct error *err)
{
    struct agent_call *call = check_id(x->path_arg, err) ? begin_call(x, err) : NULL;
    return call && agent_call_cancel(call, x->path_arg, err) && hand_in(x, answer);
}

/* *out is NULL unless the bearer may see the request that the path names. */
static bool find_own(struct exchange *x, struct txn *txn, enum row_lock lock,
                     struct request_row **out, struct error *err)
{
    const struct request_name name = {x->bearer.name, x->path_arg};
    struct request_rows named = {0};
    *out = NULL;
    if (!check_id(x->path_arg, err) || !txn_begin(x->service->store, txn, err) ||
        !requests_get_answers(txn, &name, 1, &named, err) ||
        (named.count && !requests_get(txn, named.items[0].id, lock, out, err)))
        return false;
    if (*out && !intake_shows(*out, x->bearer.name, x->bearer.session))
        *out = NULL;
    return true;
}

bool agent_api_report(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    const struct json *body = NULL;
    if (!json_parse(&x->arena, x->body, JSON_REQUEST_DEPTH, &body, err))
        return fail_context(err, "the body is not JSON");
    if (!json_get(body, "output"))
        return fail(err, ERR_INVALID, "the body needs an \"output\"");
    if (!find_own(x, &txn, ROW_LOCK, &row, err))
        return false;
    if (!row)
        return refuse_unknown(x);
    if (row->session_is_tied && !x->bearer.session.len)
        return fail(err, ERR_INVALID, "only a token of this request's session may report on it");
    if (!quota_take(x->service->quota, x->bearer.name, x->body.len, err) ||
        !output_report_record(&txn, row, json_get(body, "output"), err) || !txn_commit(&txn, err))
        return false;
    buf_add(exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON), row->result);
    return true;
}

bool agent_api_confirm(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    if (!find_own(x, &txn, ROW_READ, &row, err))
        return false;
    if (!row)
        return refuse_unknown(x);
    struct str objection = {0};
    if (!request_confirm(x->service, &txn, row, &objection, err))
        return false;
    if (objection.len)
        return exchange_json_error(x, MHD_HTTP_CONFLICT, objection.ptr);
    buf_add(exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON), row->result);
    return true;
}

bool agent_api_session(struct exchange *x, struct str *out, struct error *err)
{
    const struct str tied = x->bearer.session;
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
    return catalog_put(&x->arena, tools, x->rules, rules_agent(x->rules, x->bearer.name), session,
                       x->bearer.tools, format, err);
}
