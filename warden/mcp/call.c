#include "warden/mcp/call.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/intake/long_poll.h"
#include "warden/mcp/tool_result.h"
#include "warden/policy/catalog.h"
#include "warden/store/mcp_calls.h"

#include <poll.h>
#include <sys/param.h>

#define BODY_BYTES (8 * RPC_MAX_BYTES) /* writing JSON again can lengthen it sixfold */
#define VIA_MCP STR("mcp")
enum {
    SHORTEST_TICK_MS = 1000, /* between two keep-alives, which come less often as time passes */
    LONGEST_TICK_MS = 5000,
    GRACE_MS = 5000,        /* for the retry that follows a broken stream */
    CONFIRM_MS = 1000,      /* between two looks for an equal call that asks whether we are there */
    SHORTEST_PAUSE_MS = 10, /* between two tries to join */
    LONGEST_PAUSE_MS = 160,
};

struct mcp_call {
    struct mcp_caller caller;
    struct rpc rpc;
    struct digest holder;
    struct str request_id;
    bool joined; /* an earlier call made the request */
    int64_t since, deadline, progress;
    struct request_status status;
    bool hung_up;  /* before the answer was written */
    bool has_left; /* a retry may join */
    bool failed;
    struct error failure;
    struct digest ticket; /* empty unless this call is delivering the result */
};

int64_t mcp_call_max_wait_ms(const struct config *config)
{
    return MIN(config_number(config, "mcp_wait"), LONG_POLL_MAX_SECONDS * SECOND_MS);
}

/* A client without a session id cannot name its calls: ids such as 1 are everybody's. */
static struct digest holder_of(const struct mcp_caller *caller, const struct json *id)
{
    if (caller->client.len == 0)
        return digest_random();
    return DIGEST_OF_LINES(caller->bearer.name, caller->session, caller->client,
                           str_from(json_type_name(id->type)), id->text);
}

static bool has_hung_up(const struct mcp_caller *caller)
{
    return poll(&(struct pollfd){caller->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

static bool load_status(struct mcp_call *call, struct error *err)
{
    struct mcp_caller *caller = &call->caller;
    return http_intake_look(caller->service, caller->arena, &caller->bearer, call->request_id,
                            &call->status, err);
}

/* *request_id is left empty if it has to be tried again. */
static bool try_to_join(const struct mcp_caller *caller, struct mcp_calls_arrival *arrival,
                        struct str fresh_id, struct str *request_id, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(caller->service->store, &txn, err))
        return false;
    arrival->at = arrival->at ?: txn.now;
    arrival->is_connected = !has_hung_up(caller);
    return mcp_calls_join(&txn, arrival, &fresh_id, err) && txn_commit(&txn, err) &&
           arena_copy(caller->arena, fresh_id, request_id, err);
}

/* The socket is looked at after the transaction has begun, whose time is the one recorded. */
static bool confirm_waiting(const struct mcp_call *call, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(call->caller.service->store, &txn, err) &&
           (has_hung_up(&call->caller) ||
            mcp_calls_confirm(&txn, str_from(call->holder.hex), call->request_id, err)) &&
           txn_commit(&txn, err);
}

/* If this fails, a retry only has to wait some seconds more. */
static void leave(struct mcp_call *call)
{
    if (TAKE_LEAVING(call->has_left, true) || !request_is_id(call->request_id))
        return;
    CLEANUP(txn_end) struct txn txn = {0};
    struct error err = {0};
    if (!txn_begin(call->caller.service->store, &txn, &err) ||
        !mcp_calls_leave(&txn, str_from(call->holder.hex), call->request_id,
                         !call->hung_up && !has_hung_up(&call->caller), &err) ||
        !txn_commit(&txn, &err))
        log_warning("leaving an MCP call: %s", err.text);
}

static bool choose_id(struct mcp_call *call, struct str name, const struct json *arguments,
                      struct str *request_id, struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    CLEANUP(buf_release) struct buf asked = buf_with_limit(BODY_BYTES);
    struct str text = {0}, fresh_id = {0};
    json_put_string(&asked, NULL, name);
    json_put_sorted(&asked, NULL, arguments);
    if (!buf_finish(&asked, &text, err) ||
        !arena_printf(caller->arena, &fresh_id, err, "mcp-%.24s", digest_random().hex))
        return false;
    const struct digest what = DIGEST_OF_LINES(caller->bearer.name, caller->session, text);
    struct mcp_calls_arrival arrival = {.call = str_from(what.hex),
                                        .holder = str_from(call->holder.hex),
                                        .agent = caller->bearer.name};
    for (int64_t pause = SHORTEST_PAUSE_MS;; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
        if (!try_to_join(caller, &arrival, fresh_id, request_id, err))
            return false;
        if (!request_id->len && !arrival.is_connected) /* the equal call may be its retry */
            return fail(err, ERR_INVALID, "the client has hung up");
        if (request_id->len || !program_pause(pause))
            break;
    }
    call->joined = !str_equal(*request_id, fresh_id);
    return request_id->len || fail(err, ERR_RETRY, "the warden is stopping");
}

/* A call that joins is submitted too: the first may have died before it was, and else the intake
 * records a repeat. */
static bool submit(struct mcp_call *call, struct str name, const struct json *arguments,
                   struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    struct str request_id = {0}, text = {0};
    if (!choose_id(call, name, arguments, &request_id, err))
        return false;
    CLEANUP(buf_release) struct buf body = buf_with_limit(BODY_BYTES);
    json_open(&body, NULL, '{');
    json_put_string(&body, "request_id", request_id);
    json_put_optional(&body, "session_id", caller->session);
    json_put_string(&body, "tool_name", name);
    json_put_value(&body, "parameters", arguments);
    json_close(&body, '}');
    call->request_id = request_id;
    struct request_id answered_as;
    return buf_finish(&body, &text, err) &&
           http_intake_submit(caller->service, &caller->bearer, caller->peer.ptr, VIA_MCP, text,
                              &answered_as, err) &&
           http_intake_look(caller->service, caller->arena, &caller->bearer,
                            str_from(answered_as.text), &call->status, err);
}

static bool fetch(struct mcp_call *call, const struct json *arguments, struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    call->request_id = json_get_string(arguments, "request_id");
    if (!load_status(call, err))
        return false;
    CLEANUP(txn_end) struct txn txn = {0};
    return call->status.result.len == 0 ||
           (txn_begin(caller->service->store, &txn, err) &&
            mcp_calls_rejoin(&txn, caller->bearer.name, call->request_id,
                             str_from(call->holder.hex), err) &&
            txn_commit(&txn, err));
}

bool mcp_call_start(const struct mcp_caller *caller, const struct rpc *rpc, struct mcp_call **out,
                    struct error *err)
{
    static const struct json no_arguments = {.type = JSON_OBJECT};
    const struct str name = json_get_string(rpc->params, "name");
    const struct json *arguments = json_get(rpc->params, "arguments");
    if (!arguments || arguments->type == JSON_NULL)
        arguments = &no_arguments;
    if (name.len == 0)
        return fail(err, ERR_INVALID, "\"name\" must be a string that names a tool");

    struct mcp_call *call = *out = ARENA_NEW(caller->arena, struct mcp_call, 1, err);
    if (!call)
        return false;
    call->caller = *caller;
    call->caller.bearer.named_session = caller->session;
    call->rpc = *rpc;
    call->holder = holder_of(caller, rpc->id);
    call->since = clock_monotonic_ms();
    call->deadline = call->since + mcp_call_max_wait_ms(caller->service->config);
    if (str_is(name, CATALOG_RESULT_TOOL) ? fetch(call, arguments, err)
                                          : submit(call, name, arguments, err))
        return true;
    leave(call);
    return false;
}

bool mcp_call_is_due(const struct mcp_call *call)
{
    return call->failed || call->status.final || call->status.result.len == 0 ||
           clock_monotonic_ms() >= call->deadline || program_stopping() ||
           has_hung_up(&call->caller);
}

static bool check_token(struct mcp_caller *caller, struct error *err)
{
    struct bearer now = {0};
    return http_intake_identify(caller->service, caller->arena, caller->token, &now, err) &&
           (now.agent || fail(err, ERR_INVALID, "The agent's token is no longer valid."));
}

/* Returns early if there is news. */
static bool wait_until(struct mcp_call *call, int64_t end, struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    for (int64_t now = clock_monotonic_ms(); now < end; now = clock_monotonic_ms()) {
        const int64_t ms = MIN(end - now, CONFIRM_MS);
        if (!long_poll_wait(caller->service->long_poll, caller->bearer.name, call->status.id, ms,
                            caller->socket))
            call->deadline = 0;
        if (clock_monotonic_ms() < now + ms)
            break;
        if (!confirm_waiting(call, err))
            return false;
    }
    return true;
}

void mcp_call_wait(struct mcp_call *call)
{
    const int64_t now = clock_monotonic_ms();
    const int64_t tick = MIN(MAX(now - call->since, SHORTEST_TICK_MS), LONGEST_TICK_MS);
    call->failed = !wait_until(call, MIN(now + tick, call->deadline), &call->failure) ||
                   !check_token(&call->caller, &call->failure) ||
                   !load_status(call, &call->failure);
}

static bool parse_result(const struct mcp_caller *caller, const struct request_status *status,
                         const struct json **out, struct error *err)
{
    *out = NULL;
    return status->result.len == 0 ||
           json_parse(caller->arena, status->result, JSON_MESSAGE_DEPTH, out, err);
}

bool mcp_call_wants_progress(const struct mcp_call *call)
{
    return rpc_is_id(json_get(call->rpc.meta, "progressToken"));
}

void mcp_call_put_progress(struct mcp_call *call, struct buf *out)
{
    const struct json *result = NULL;
    struct error ignored = {0};
    CLEANUP(doc_release) struct doc message = rpc_new_message();
    doc_text(message, "method", "notifications/progress");
    const struct doc params = doc_object(message, "params");
    doc_value(params, "progressToken", json_get(call->rpc.meta, "progressToken"));
    doc_int(params, "progress", ++call->progress);
    if (parse_result(&call->caller, &call->status, &result, &ignored))
        doc_string(params, "message",
                   json_get(result, "stage") ? json_get_string(result, "reason")
                                             : STR(TOOL_RESULT_WAITS));
    doc_write(message, out);
}

/* *ticket is left empty if the holder has no such call. `request_id` may be NULL. */
static bool take_ticket(const struct mcp_caller *caller, const struct digest *holder,
                        struct str wanted, struct digest *ticket, struct str *request_id,
                        struct error *err)
{
    const struct digest fresh = digest_random();
    struct str found = {0};
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(caller->service->store, &txn, err) ||
        !mcp_calls_take(&txn, str_from(holder->hex), wanted, str_from(fresh.hex), &found, err) ||
        !txn_commit(&txn, err))
        return false;
    *ticket = found.len ? fresh : (struct digest){""};
    return !request_id || arena_copy(caller->arena, found, request_id, err);
}

static bool return_ticket(const struct mcp_caller *caller, const struct digest *ticket, bool ends,
                          struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(caller->service->store, &txn, err) &&
           (ends ? mcp_calls_end : mcp_calls_keep)(&txn, str_from(ticket->hex), err) &&
           txn_commit(&txn, err);
}

/* The ticket is taken before the answer leaves, or the client's next call could beat us to it. */
static bool put_result(struct mcp_call *call, struct buf *out, struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    const struct json *result = NULL;
    return parse_result(caller, &call->status, &result, err) &&
           (!call->status.final || call->hung_up ||
            take_ticket(caller, &call->holder, call->request_id, &call->ticket, NULL, err)) &&
           tool_result_put(out, &call->rpc, result, call->joined, err);
}

void mcp_call_put_answer(struct mcp_call *call, struct buf *out)
{
    call->hung_up = has_hung_up(&call->caller);
    call->failed = call->failed || !put_result(call, out, &call->failure);
    if (!call->ticket.hex[0])
        leave(call);
    if (!call->failed)
        return;
    const bool is_ours = call->failure.kind != ERR_INVALID;
    if (is_ours)
        log_error("an MCP call: %s", call->failure.text);
    rpc_write_error(out, call->rpc.id, RPC_INTERNAL_ERROR,
                    is_ours ? "The warden cannot answer now. Make the same call again: it will not "
                              "run twice."
                            : call->failure.text);
}

/* A call whose job had started is kept, so that its retry learns what came of that. */
static bool withdraw(const struct mcp_caller *caller, const struct digest *holder,
                     struct str wanted, struct error *err)
{
    struct digest ticket;
    struct str request_id = {0};
    if (!take_ticket(caller, holder, wanted, &ticket, &request_id, err))
        return false;
    struct request_id id;
    struct request_status status = {0};
    const struct json *result = NULL;
    return request_id.len == 0 ||
           (http_intake_cancel(caller->service, &caller->bearer, caller->peer.ptr, VIA_MCP,
                               request_id, &id, err) &&
            http_intake_look(caller->service, caller->arena, &caller->bearer, str_from(id.text),
                             &status, err) &&
            parse_result(caller, &status, &result, err) &&
            return_ticket(caller, &ticket, str_is(json_get_string(result, "status"), "cancelled"),
                          err));
}

bool mcp_call_cancel(const struct mcp_caller *caller, const struct json *id, struct error *err)
{
    const struct digest holder = holder_of(caller, id);
    return withdraw(caller, &holder, STR(""), err);
}

/* From 2026-07-28 on, hanging up is how a client cancels. A broken stream looks the same. */
static bool was_abandoned(const struct mcp_call *call)
{
    const struct mcp_caller *caller = &call->caller;
    if (!call->rpc.stateless || !call->hung_up || !call->status.id.len || call->status.final ||
        call->failed)
        return false;
    const int64_t grace = MIN(GRACE_MS, mcp_call_max_wait_ms(caller->service->config));
    return !long_poll_wait(caller->service->long_poll, caller->bearer.name, call->status.id, grace,
                           -1) ||
           !program_stopping();
}

void mcp_call_end(struct mcp_call *call, bool sent)
{
    struct error err = {0};
    bool ok = true;
    call->hung_up |= !sent;
    if (call->ticket.hex[0]) {
        ok = return_ticket(&call->caller, &call->ticket, sent && !call->failed, &err);
    } else {
        leave(call);
        ok = !was_abandoned(call) || withdraw(&call->caller, &call->holder, call->request_id, &err);
    }
    if (!ok)
        log_error("ending an MCP call: %s", err.text);
}
