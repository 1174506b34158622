#include "warden/intake/agent_call.h"
#include "warden/intake/batch_rows.h"
#include "warden/policy/stateful/marks.h"
#include "warden/request/agent_state.h"
#include "warden/store/job_output.h"
#include "warden/store/tokens.h"

enum { TRIES = 3 };

struct batch {
    const struct service *service;
    struct agent_call *const *calls;
    size_t count;
    bool writes; /* else it takes a snapshot, which a standby can give too */

    struct txn *txn;
    const struct rules *rules;
    struct intake_answer *answers; /* for each call */
    struct mcp_calls_step **steps;
    size_t step_count;
};

bool agent_call_cancel(struct agent_call *call, struct str request_id, struct error *err)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
    json_open(&body, NULL, '{');
    json_put_string(&body, "request_id", request_id);
    json_put_bool(&body, "cancel", true);
    json_close(&body, '}');
    return arena_copy_buf(call->arena, &body, &call->body, err);
}

static bool identify(const struct batch *batch, struct agent_call *call,
                     const struct agent_tokens *live, struct error *err)
{
    struct bearer *bearer = call->bearer;
    const struct agent_token_row *token = tokens_find_agent(live, str_from(bearer->token.hex));
    if (token && !bearer->name.len &&
        (!arena_copy(call->arena, token->session, &bearer->session, err) ||
         !arena_copy(call->arena, token->agent, &bearer->name, err)))
        return false;
    bearer->tools = token ? (struct str_list){0} : bearer->tools;
    if (token && !marks_add(call->arena, &bearer->tools, token->tools, err)) /* for the copies */
        return false;
    const bool needs_agent = !call->is_wardens || call->body.ptr;
    call->status = (struct request_status){0};
    call->outcome = !token && !call->is_wardens                               ? AGENT_CALL_BAD_TOKEN
                    : needs_agent && !rules_agent(batch->rules, bearer->name) ? AGENT_CALL_NO_AGENT
                                                                              : AGENT_CALL_DONE;
    return true;
}

static bool check_tokens(struct batch *batch, struct error *err)
{
    struct txn *txn = batch->txn;
    struct str *digests = ARENA_NEW(&txn->arena, struct str, batch->count, err);
    for (size_t i = 0; digests && i < batch->count; i++)
        digests[i] = str_from(batch->calls[i]->bearer->token.hex);
    struct agent_tokens live = {0};
    if (!digests || !tokens_check_agents(txn, str_sort(digests, batch->count), &live, err))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        struct agent_call *call = batch->calls[i];
        if (!identify(batch, call, &live, err))
            return false;
        if (call->mcp && call->outcome == AGENT_CALL_DONE)
            batch->steps[batch->step_count++] = call->mcp;
    }
    return true;
}

static bool submits(const struct agent_call *call)
{
    return call->outcome == AGENT_CALL_DONE && call->body.ptr &&
           (!call->mcp || !mcp_calls_holds_back(call->mcp));
}

static bool describe_source(struct txn *txn, const struct agent_call *call, struct str *out,
                            struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_string(&source, "http", call->peer);
    json_put_optional(&source, "via", call->via);
    json_put_optional(&source, "session_id", call->bearer->session);
    json_close(&source, '}');
    return arena_copy_buf(&txn->arena, &source, out, err);
}

static bool submit_all(struct batch *batch, struct error *err)
{
    struct txn *txn = batch->txn;
    struct submission *submissions = ARENA_NEW(&txn->arena, struct submission, batch->count, err);
    if (!submissions)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct agent_call *call = batch->calls[i];
        if (!submits(call))
            continue;
        submissions[count] = (struct submission){
            .agent = rules_agent(batch->rules, call->bearer->name),
            .session = call->bearer->session,
            .tools = call->bearer->tools,
            .in_cell = call->bearer->in_cell,
            .raw = {.body = call->body, .trace = call->trace},
            .derived_id = call->derived_id,
            .answer = &batch->answers[i],
        };
        if (!describe_source(txn, call, &submissions[count++].raw.source, err))
            return false;
    }
    struct judged_batch judged = {0};
    return count == 0 ||
           (intake_judge(&txn->arena, batch->rules, submissions, count, txn->now, &judged, err) &&
            intake_record(batch->service, txn, judged, err));
}

/* Kafka is told nothing at these stages, so there is no stored answer. */
static bool describe_stage(struct arena *arena, const struct request_row *row,
                           const struct json *printed, struct str *out, struct error *err)
{
    const struct result result = {
        .request_id = row->request_id,
        .status = STATUS_PENDING,
        .stage = str_from(status_name(row->status)),
        .reason = row->status == STATUS_RUNNING  ? STR("Its job is running.")
                  : row->status == STATUS_QUEUED ? STR("Its job waits for an executor.")
                                                 : STR("It is being checked."),
        .rule = row->rule,
        .decided_by = row->decided_by,
        .marks = printed ? row->marks : (struct str_list){0},
        .printed = printed,
    };
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    result_put(&text, &result);
    return arena_copy_buf(arena, &text, out, err);
}

static bool describe(struct agent_call *call, const struct request_row *row,
                     const struct json *printed, struct error *err)
{
    struct request_status *status = &call->status;
    status->final = status_is_final(row->status);
    if (call->mcp)
        call->mcp->found = status->final ? MCP_CALLS_FINAL : MCP_CALLS_OPEN;
    return arena_copy(call->arena, row->id, &status->id, err) &&
           arena_copy(call->arena, row->request_id, &status->request_id, err) &&
           (status->final || row->status == STATUS_PENDING
                ? arena_copy(call->arena, row->result, &status->result, err)
                : describe_stage(call->arena, row, printed, &status->result, err));
}

/* The request that has to be looked up for the call; no id if there is none. */
static struct request_name wanted_by(const struct batch *batch, size_t i)
{
    const struct agent_call *call = batch->calls[i];
    const struct intake_answer *answer = &batch->answers[i];
    const struct str id = call->body.ptr ? answer->request_id : call->request_id;
    const bool is_wanted = call->outcome == AGENT_CALL_DONE && !answer->added && request_is_id(id);
    return (struct request_name){call->bearer->name, is_wanted ? id : STR("")};
}

static bool read_kept(struct txn *txn, struct agent_call *call, const struct request_row *row,
                      struct error *err)
{
    if (call->read)
        return kept_parts_read(txn, row, call->arena, call->read, err);
    return !call->mcp || kept_parts_read_content(txn, row, call->arena, &call->status.content, err);
}

static bool show_stored(struct batch *batch, struct agent_call *call, const struct request_row *row,
                        struct error *err)
{
    if (!row || !intake_shows(row, call->bearer->name, call->bearer->session))
        return true;
    const struct json *printed = NULL;
    if (row->status == STATUS_RUNNING && !job_output_get(batch->txn, row->id, &printed, err))
        return false;
    if ((printed ? row->marks.count > 0 : agent_state_result_has_marks(row)) &&
        !TAKE_LEAVING(batch->writes, true))
        return fail(err, ERR_RETRY, "a result has marks, which a snapshot cannot set");
    const struct str reader = call->named_session.len ? call->named_session : row->session_id;
    return (printed ? agent_state_set_marks : agent_state_read_result)(batch->txn, row, reader,
                                                                       err) &&
           describe(call, row, printed, err) && read_kept(batch->txn, call, row, err);
}

static bool look_at_all(struct batch *batch, struct error *err)
{
    struct txn *txn = batch->txn;
    struct request_name *names = ARENA_NEW(&txn->arena, struct request_name, batch->count, err);
    if (!names)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        names[count] = wanted_by(batch, i);
        count += names[count].request_id.len > 0;
    }
    struct batch_rows stored = {0};
    if (count && (!batch_rows_begin(txn, count, &stored, err) ||
                  !batch_rows_fetch(&stored, names, count, err)))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct request_name name = wanted_by(batch, i);
        const struct request_row *added = batch->answers[i].added;
        if ((added && !describe(batch->calls[i], added, NULL, err)) ||
            (name.request_id.len &&
             !show_stored(batch, batch->calls[i], batch_rows_get(&stored, name), err)))
            return false;
    }
    return true;
}

static bool try_once(struct batch *batch, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    batch->txn = &txn;
    batch->step_count = 0;
    const bool ok =
        (batch->writes ? txn_begin : txn_begin_snapshot)(batch->service->store, &txn, err) &&
        active_rules_borrow(batch->service->active_rules, &txn.arena, &batch->rules, err) &&
        (batch->answers = ARENA_NEW(&txn.arena, struct intake_answer, batch->count, err)) &&
        (batch->steps = ARENA_NEW(&txn.arena, struct mcp_calls_step *, batch->count, err)) &&
        check_tokens(batch, err) && mcp_calls_begin(&txn, batch->steps, batch->step_count, err) &&
        submit_all(batch, err) && look_at_all(batch, err) &&
        mcp_calls_finish(&txn, batch->steps, batch->step_count, err) && txn_commit(&txn, err);
    batch->txn = NULL;
    return ok;
}

/* A client's retry may race its first try for the id. The loser then finds the winner's row. */
static bool run_together(const struct service *service, struct agent_call *const *calls,
                         size_t count, struct error *err)
{
    struct batch batch = {.service = service, .calls = calls, .count = count};
    for (size_t i = 0; i < count; i++)
        batch.writes |= calls[i]->body.ptr || calls[i]->mcp;
    for (int tried = 1; !try_once(&batch, err); tried++) {
        if (err->kind == ERR_RETRY && tried < TRIES)
            continue;
        for (size_t i = 0; i < count; i++) {
            calls[i]->outcome = AGENT_CALL_FAILED;
            calls[i]->failure = *err;
        }
        return false;
    }
    return true;
}

void agent_calls_run(const struct service *service, struct agent_call *const *calls, size_t count)
{
    const struct digest random = digest_random();
    for (size_t i = 0; i < count; i++)
        if (calls[i]->body.ptr)
            calls[i]->derived_id =
                result_derive_id(str_from(random.hex), 0, (int64_t)i, 0, STR(""));

    struct error err = {0};
    if (run_together(service, calls, count, &err) || err.kind == ERR_RETRY || count == 1)
        return;
    for (size_t i = 0; i < count; i++) /* too much at once, or one of them is to blame */
        run_together(service, &calls[i], 1, &err);
}
