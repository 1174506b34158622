#include "warden/mcp/call.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/intake/http_intake.h"
#include "warden/intake/long_poll.h"
#include "warden/mcp/tool_result.h"
#include "warden/policy/catalog.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>

#define BODY_BYTES (8 * RPC_MAX_BYTES) /* writing JSON again can lengthen it sixfold */
#define PIECE_BYTES (32 * KIB) /* some clients take no more than 25,000 tokens from a tool */
enum {
    SHORTEST_TICK_MS = 1000, /* between two keep-alives, which come less often as time passes */
    LONGEST_TICK_MS = 5000,
    GRACE_MS = 5000,       /* for the retry that follows a broken stream */
    SHORTEST_PAUSE_MS = 1, /* between two tries to join */
    LONGEST_PAUSE_MS = 160,
};

typedef enum mcp_call_state step_fn(struct mcp_call *call);

struct mcp_call {
    struct mcp_caller caller;
    struct rpc rpc;
    struct str name;
    const struct json *arguments;
    struct digest random, holder, what;
    char ticket[33]; /* it and a new id start with the time, so that indexes grow at one end */
    struct str request_id;
    int64_t since, deadline, pause, progress;
    int64_t told[2]; /* how much of each stream its progress has had */

    step_fn *next;
    struct agent_call intake; /* the last that was handed in */
    struct mcp_calls_step step;
    struct long_poll_waiter waiter;

    struct kept_read read; /* if it has a part */
    struct request_status status;
    bool has_begun;  /* the intake has taken it */
    bool joined;     /* an earlier call made the request */
    bool has_ticket; /* this call is delivering the result */
    bool has_left;   /* a retry may join */
    bool hung_up;    /* before the answer was written */
    bool has_ended;
    bool failed;
    struct error failure;
};

static int64_t max_wait_ms(const struct mcp_call *call)
{
    return MIN(config_number(call->caller.service->config, "mcp_wait"),
               LONG_POLL_MAX_SECONDS * SECOND_MS);
}

static struct str ticket_of(const struct mcp_call *call)
{
    return str_from(call->ticket);
}

static struct mcp_call *new_call(const struct mcp_caller *caller, const struct json *id,
                                 step_fn *first, struct error *err)
{
    struct mcp_call *call = ARENA_NEW(caller->arena, struct mcp_call, 1, err);
    if (!call)
        return NULL;
    call->caller = *caller;
    call->next = first;
    call->random = digest_random();
    snprintf(call->ticket, sizeof call->ticket, "%011" PRIx64 "%.21s", clock_now(),
             call->random.hex);
    /* A client without a session id cannot name its calls: ids such as 1 are everybody's. */
    call->holder = caller->client.len == 0
                       ? call->random
                       : DIGEST_OF_LINES(caller->bearer->name, caller->session, caller->client,
                                         str_from(json_type_name(id->type)), id->text);
    call->since = clock_monotonic_ms();
    call->deadline = call->since + max_wait_ms(call);
    return call;
}

/* Starts the next thing to hand in, with that step on the table of calls. */
static struct agent_call *prepare(struct mcp_call *call, enum mcp_calls_kind kind)
{
    const struct mcp_caller *caller = &call->caller;
    call->step = (struct mcp_calls_step){.kind = kind,
                                         .agent = caller->bearer->name,
                                         .request_id = call->request_id,
                                         .holder = call->has_ticket ? ticket_of(call)
                                                                    : str_from(call->holder.hex),
                                         .ticket = ticket_of(call),
                                         .socket = caller->socket};
    call->intake = (struct agent_call){.bearer = caller->bearer,
                                       .is_wardens = call->has_ended || kind == MCP_CALLS_LEAVE ||
                                                     kind == MCP_CALLS_END,
                                       .named_session = caller->session,
                                       .peer = caller->peer,
                                       .via = STR("mcp"),
                                       .trace = caller->trace,
                                       .mcp = &call->step,
                                       .arena = caller->arena,
                                       .waker = caller->waker};
    return &call->intake;
}

static enum mcp_call_state hand_in(struct mcp_call *call, step_fn *next)
{
    call->next = next;
    http_intake_add(call->caller.service->http_intake, &call->intake);
    return MCP_CALL_BUSY;
}

/* Without a row's id, it only pauses. */
static enum mcp_call_state wait_until(struct mcp_call *call, int64_t until, step_fn *next)
{
    call->next = next;
    call->waiter = (struct long_poll_waiter){
        .id = call->status.id,
        .since = call->since,
        .until = until,
        .socket = call->caller.socket,
        .mcp_holder = call->status.id.len && !call->has_left ? str_from(call->holder.hex) : STR(""),
        .waker = call->caller.waker};
    long_poll_wait(call->caller.service->long_poll, &call->waiter);
    return MCP_CALL_BUSY;
}

static bool parse_if_any(const struct mcp_call *call, struct str json, const struct json **out,
                         struct error *err)
{
    *out = NULL;
    return json.len == 0 || json_parse(call->caller.arena, json, JSON_MESSAGE_DEPTH, out, err);
}

static enum mcp_call_state refuse(struct mcp_call *call)
{
    if (!call->has_ended)
        return MCP_CALL_REFUSED;
    if (call->intake.outcome == AGENT_CALL_FAILED)
        log_error("ending an MCP call: %s", call->intake.failure.text);
    return MCP_CALL_OVER;
}

static enum mcp_call_state fail_to_begin(struct mcp_call *call)
{
    call->intake.outcome = AGENT_CALL_FAILED;
    return refuse(call);
}

static enum mcp_call_state be_over(struct mcp_call *call)
{
    return call->intake.outcome == AGENT_CALL_DONE ? MCP_CALL_OVER : refuse(call);
}

/* If leaving has failed, a retry only has to wait some seconds more. */
static enum mcp_call_state be_due(struct mcp_call *call)
{
    if (call->intake.outcome == AGENT_CALL_FAILED)
        log_warning("leaving an MCP call: %s", call->intake.failure.text);
    return MCP_CALL_DUE;
}

static enum mcp_call_state leave(struct mcp_call *call, step_fn *next)
{
    if (TAKE_LEAVING(call->has_left, true) || !request_is_id(call->request_id))
        return next(call);
    prepare(call, MCP_CALLS_LEAVE);
    return hand_in(call, next);
}

static step_fn look, await_news;

static enum mcp_call_state take_news(struct mcp_call *call)
{
    const struct agent_call *intake = &call->intake;
    if (intake->outcome != AGENT_CALL_DONE && !call->has_begun)
        return refuse(call);
    call->has_begun = true;
    if (intake->outcome != AGENT_CALL_DONE) {
        call->failed = true;
        call->failure = intake->failure;
        if (intake->outcome != AGENT_CALL_FAILED)
            error_set(&call->failure, ERR_INVALID, "The agent's token is no longer valid.");
        return leave(call, be_due);
    }
    call->status = intake->status;
    /* The ticket is taken before the answer leaves, or the client's next call could beat us to it.
     */
    call->has_ticket = call->step.has_ticket;
    if (call->has_ticket)
        return MCP_CALL_DUE;
    if (call->status.final || !call->status.result.len || !call->step.is_connected ||
        clock_monotonic_ms() >= call->deadline || program_stopping())
        return leave(call, be_due);
    call->next = await_news;
    return MCP_CALL_WAITING;
}

/* A keep-alive needs no look, unless it has to tell of progress. */
static enum mcp_call_state follow_wait(struct mcp_call *call)
{
    if (!call->waiter.timed_out || clock_monotonic_ms() >= call->deadline ||
        mcp_call_wants_progress(call))
        return look(call);
    call->next = await_news;
    return MCP_CALL_WAITING;
}

static enum mcp_call_state await_news(struct mcp_call *call)
{
    const int64_t now = clock_monotonic_ms();
    const int64_t tick = MIN(MAX(now - call->since, SHORTEST_TICK_MS), LONGEST_TICK_MS);
    return wait_until(call, MIN(now + tick, call->deadline), follow_wait);
}

static enum mcp_call_state look(struct mcp_call *call)
{
    prepare(call, call->has_begun ? MCP_CALLS_CONFIRM : MCP_CALLS_REJOIN)->request_id =
        call->request_id;
    call->intake.read = call->read.part.ptr ? &call->read : NULL;
    return hand_in(call, take_news);
}

static bool write_request(const struct mcp_call *call, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(BODY_BYTES);
    json_open(&body, NULL, '{');
    json_put_string(&body, "request_id", call->request_id);
    json_put_optional(&body, "session_id", call->caller.session);
    json_put_string(&body, "tool_name", call->name);
    json_put_value(&body, "parameters", call->arguments);
    json_close(&body, '}');
    return arena_copy_buf(call->caller.arena, &body, out, err);
}

/* A call that joins is submitted too, so that the intake records a repeat. */
static enum mcp_call_state join(struct mcp_call *call)
{
    struct error *err = &call->intake.failure;
    call->joined = true;
    if (!arena_copy(call->caller.arena, str_from(call->step.chosen_id), &call->request_id, err) ||
        !write_request(call, &prepare(call, MCP_CALLS_CONFIRM)->body, err))
        return fail_to_begin(call);
    return hand_in(call, take_news);
}

static step_fn arrive;

static enum mcp_call_state follow_arrival(struct mcp_call *call)
{
    if (call->intake.outcome != AGENT_CALL_DONE || call->step.arrival == MCP_CALLS_ADDED)
        return take_news(call);
    if (call->step.arrival == MCP_CALLS_JOINED)
        return join(call);
    if (!call->step.is_connected || program_stopping()) {
        call->has_left = true;
        if (call->step.is_connected)
            error_set(&call->intake.failure, ERR_RETRY, "the warden is stopping");
        else
            error_set(&call->intake.failure, ERR_INVALID, "the client has hung up");
        return fail_to_begin(call);
    }
    call->pause = MIN(MAX(2 * call->pause, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    return wait_until(call, clock_monotonic_ms() + call->pause, arrive);
}

static enum mcp_call_state arrive(struct mcp_call *call)
{
    return hand_in(call, follow_arrival);
}

static bool prepare_arrival(struct mcp_call *call, struct error *err)
{
    const struct mcp_caller *caller = &call->caller;
    CLEANUP(buf_release) struct buf asked = buf_with_limit(BODY_BYTES);
    struct str text = {0};
    json_put_string(&asked, NULL, call->name);
    json_put_sorted(&asked, NULL, call->arguments);
    if (!buf_finish(&asked, &text, err) ||
        !arena_printf(caller->arena, &call->request_id, err, "mcp-%.24s", call->ticket) ||
        !write_request(call, &prepare(call, MCP_CALLS_ARRIVE)->body, err))
        return false;
    call->what = DIGEST_OF_LINES(caller->bearer->name, caller->session, text);
    call->step.call = str_from(call->what.hex);
    return true;
}

/* Models write null for what they leave out, and numbers as strings. */
static bool read_number(const struct json *arguments, const char *key, int64_t least, int64_t most,
                        int64_t *out, struct error *err)
{
    const struct json *value = json_get(arguments, key);
    return !value || value->type == JSON_NULL ||
           (str_to_int(value->text, out) && *out >= least && *out <= most) ||
           fail(err, ERR_INVALID, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key,
                least, most);
}

static bool prepare_fetch(struct mcp_call *call, struct error *err)
{
    struct kept_read *read = &call->read;
    const struct str part = json_get_string(call->arguments, "part");
    call->request_id = json_get_string(call->arguments, "request_id");
    read->length = PIECE_BYTES;
    if (!read_number(call->arguments, "offset", 0, INT32_MAX, &read->offset, err) ||
        !read_number(call->arguments, "length", 1, KEPT_READ_BYTES, &read->length, err))
        return false;
    read->part = part.len ? part : read->offset ? STR("stdout") : (struct str){0};
    return true;
}

bool mcp_call_new(const struct mcp_caller *caller, const struct rpc *rpc, struct mcp_call **out,
                  struct error *err)
{
    static const struct json no_arguments = {.type = JSON_OBJECT};
    const struct str name = json_get_string(rpc->params, "name");
    const struct json *arguments = json_get(rpc->params, "arguments");
    if (name.len == 0)
        return fail(err, ERR_INVALID, "\"name\" must be a string that names a tool");

    const bool fetches = str_is(name, CATALOG_RESULT_TOOL);
    struct mcp_call *call = new_call(caller, rpc->id, fetches ? look : arrive, err);
    if (!call)
        return false;
    const struct traceparent own = traceparent_read(json_get_string(rpc->meta, TRACE_HEADER));
    call->caller.trace = own.text[0] ? own : caller->trace;
    call->rpc = *rpc;
    call->name = name;
    call->arguments = arguments && arguments->type != JSON_NULL ? arguments : &no_arguments;
    if (!(fetches ? prepare_fetch : prepare_arrival)(call, err))
        return false;
    *out = call;
    return true;
}

enum mcp_call_state mcp_call_advance(struct mcp_call *call)
{
    return call->next(call);
}

const struct agent_call *mcp_call_refusal(const struct mcp_call *call)
{
    return &call->intake;
}

void mcp_call_hurry(struct mcp_call *call)
{
    call->deadline = 0;
}

bool mcp_call_wants_progress(const struct mcp_call *call)
{
    return rpc_is_id(json_get(call->rpc.meta, "progressToken"));
}

/* What the job has printed since the last time. */
static void add_news(struct mcp_call *call, const struct json *printed, struct buf *out)
{
    static const char *const streams[] = {"stdout", "stderr"};
    for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
        const struct str text = json_get_string(printed, streams[i]);
        int64_t cut = 0;
        if (!json_get_int(json_get(printed, "cut"), streams[i], &cut) || cut < 0 || cut > INT32_MAX)
            cut = 0;
        buf_add(out, str_skip(text, (size_t)MAX(call->told[i] - cut, 0)));
        call->told[i] = cut + (int64_t)text.len;
    }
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
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf news = buf_with_limit(MIB);
    if (json_parse(&scratch, call->status.result, JSON_MESSAGE_DEPTH, &result, &ignored)) {
        add_news(call, json_get(result, "printed"), &news);
        doc_string(params, "message",
                   news.len                    ? (struct str){news.ptr, news.len}
                   : json_get(result, "stage") ? json_get_string(result, "reason")
                                               : STR(TOOL_RESULT_WAITS));
    }
    doc_write(message, out);
}

void mcp_call_put_answer(struct mcp_call *call, struct buf *out)
{
    struct tool_answer answer = {.read =
                                     call->read.part.ptr && call->status.final ? &call->read : NULL,
                                 .revision = call->caller.revision,
                                 .joined = call->joined};
    call->hung_up = poll(&(struct pollfd){call->caller.socket, POLLRDHUP, 0}, 1, 0) > 0;
    call->failed = call->failed ||
                   !parse_if_any(call, call->status.result, &answer.result, &call->failure) ||
                   !parse_if_any(call, call->status.content, &answer.content, &call->failure) ||
                   !tool_result_put(out, &call->rpc, &answer, &call->failure);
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

/* A call that is kept can be joined by a retry. */
static enum mcp_call_state return_ticket(struct mcp_call *call, bool is_kept)
{
    prepare(call, is_kept ? MCP_CALLS_LEAVE : MCP_CALLS_END);
    call->step.socket = -1;
    return hand_in(call, be_over);
}

/* A call whose job had started is kept, so that its retry learns what came of that. */
static enum mcp_call_state end_withdrawal(struct mcp_call *call)
{
    const struct json *result = NULL;
    if (call->intake.outcome != AGENT_CALL_DONE)
        return refuse(call);
    call->status = call->intake.status;
    if (!parse_if_any(call, call->status.result, &result, &call->intake.failure))
        return fail_to_begin(call);
    return return_ticket(call, !str_is(json_get_string(result, "status"), "cancelled"));
}

static enum mcp_call_state cancel_request(struct mcp_call *call)
{
    struct error *err = &call->intake.failure;
    if (call->intake.outcome != AGENT_CALL_DONE || !call->step.has_ticket)
        return be_over(call);
    call->has_ticket = true;
    if (!arena_copy(call->caller.arena, str_from(call->step.chosen_id), &call->request_id, err) ||
        !agent_call_cancel(prepare(call, MCP_CALLS_TAKE), call->request_id, err))
        return fail_to_begin(call);
    call->intake.mcp = NULL;
    return hand_in(call, end_withdrawal);
}

static enum mcp_call_state withdraw(struct mcp_call *call)
{
    if (call->has_ended && program_stopping())
        return MCP_CALL_OVER;
    prepare(call, MCP_CALLS_TAKE);
    return hand_in(call, cancel_request);
}

bool mcp_call_new_cancel(const struct mcp_caller *caller, const struct json *id,
                         struct mcp_call **out, struct error *err)
{
    *out = new_call(caller, id, withdraw, err);
    return *out;
}

/* From 2026-07-28 on, hanging up is how a client cancels. A broken stream looks the same. */
static enum mcp_call_state withdraw_if_abandoned(struct mcp_call *call)
{
    if (!call->rpc.stateless || !call->hung_up || !call->status.id.len || call->status.final ||
        call->failed)
        return MCP_CALL_OVER;
    return wait_until(call, clock_monotonic_ms() + MIN(GRACE_MS, max_wait_ms(call)), withdraw);
}

static enum mcp_call_state settle(struct mcp_call *call)
{
    return call->has_ticket ? return_ticket(call, call->hung_up || call->failed)
                            : leave(call, withdraw_if_abandoned);
}

void mcp_call_end(struct mcp_call *call, bool sent)
{
    call->hung_up |= !sent;
    call->has_ended = true;
    call->caller.socket = -1;
    call->next = settle;
}
