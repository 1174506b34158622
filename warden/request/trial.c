#include "warden/request/trial.h"
#include "common/clock.h"
#include "warden/policy/code/findings.h"
#include "warden/request/agent_state.h"
#include "warden/request/job_queue.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"

static bool take_code_findings(struct txn *txn, struct request_row *row,
                               const struct request_row *job, struct error *err)
{
    const struct json *result = NULL;
    if (job && status_is_final(job->status) &&
        !json_parse(&txn->arena, job->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    row->findings = findings_from_report(result);
    return true;
}

const struct trial_kind trial_code_check = {"code check", "job_deadline", MINUTE_MS,
                                            .take_findings = take_code_findings};

static bool audit_start(struct txn *txn, const struct request_row *parent,
                        const struct trial *trial, struct error *err)
{
    CLEANUP(buf_release) struct buf waits = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&waits, NULL, '{');
    json_put_text(&waits, "name", trial->kind->name);
    json_put_string(&waits, "side_job", parent->side);
    json_put_text(&waits, "due_at", clock_format(parent->due_at).text);
    json_close(&waits, '}');

    CLEANUP(buf_release) struct buf made = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&made, NULL, '{');
    json_put_text(&made, "name", trial->kind->name);
    json_put_string(&made, "parent", parent->id);
    json_put_optional(&made, "rule", trial->rule);
    json_put_text(&made, "digest", trial->action->digest.hex);
    json_put_raw(&made, "action", trial->action->json);
    json_close(&made, '}');

    struct audit_subject subject = audit_about(parent, STR(""));
    if (!audit_add(txn, "request.checking", subject, &waits, err))
        return false;
    subject.request = parent->side;
    subject.tool = trial->tool_name;
    subject.rule = trial->rule;
    return audit_add(txn, "side_job.created", subject, &made, err);
}

static bool set_deadline(const struct service *service, struct txn *txn, struct request_row *parent,
                         const struct trial *trial, struct error *err)
{
    const struct trial_kind *kind = trial->kind;
    const struct json *action = NULL;
    int64_t time_ms = 0;
    if (kind->awaits_session &&
        !json_parse(&txn->arena, trial->action->json, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    parent->due_at = txn->now + config_number(service->config, kind->deadline) + kind->extra_ms;
    if (json_get_int(json_get(action, "sandbox"), "time_ms", &time_ms))
        parent->due_at += 2 * time_ms;
    return true;
}

static bool take_report(struct txn *txn, struct request_row *side, const struct json *report,
                        struct error *err)
{
    struct result result = {0};
    side->findings = json_get_string(report, "findings");
    return result_from_report(report, &result, err) &&
           (str_is_name(side->findings, "", 128) ||
            fail(err, ERR_INVALID, "the report has no \"findings\"")) &&
           request_answer(txn, side, result, STR(""), err);
}

bool trial_start(const struct service *service, struct txn *txn, struct request_row *parent,
                 const struct trial *trial, struct error *err)
{
    if (!trial->action->runs && !parent->report)
        return request_answer(
            txn, parent,
            (struct result){.status = STATUS_INVALID, .reason = STR(TOOL_APPLIES_FOR_CELLS)},
            STR(""), err);
    struct request_row row = {
        .status = STATUS_NEW,
        .parent = parent->id,
        .agent = parent->agent,
        .session_id = parent->session_id,
        .tool_name = trial->tool_name,
        .action = trial->action->json,
        .action_is_recorded = true,
        .digest = str_from(trial->action->digest.hex),
        .sensitive = parent->sensitive,
        .traceparent = parent->traceparent,
        .rule = trial->rule,
        .binds = trial->binds,
    };
    /* Tools pass the request_id on as an idempotency key, so it is never the parent's. */
    if (!requests_new_id(txn, &row.id, err) ||
        !arena_printf(&txn->arena, &row.request_id, err, "side-%s", row.id.ptr))
        return false;
    parent->side = row.id;
    return set_deadline(service, txn, parent, trial, err) &&
           request_transition(txn, parent, STATUS_CHECKING, err) &&
           audit_start(txn, parent, trial, err) &&
           requests_insert(txn, (struct request_rows){&row, 1}, err) &&
           (!trial->effects || agent_state_reserve(txn, &row, trial->effects, err)) &&
           (trial->action->runs ? job_queue_release(service, txn, &row, trial->action, STR(""), err)
                                : take_report(txn, &row, parent->report, err));
}

bool trial_repeat(const struct service *service, struct txn *txn, struct request_row *parent,
                  const struct trial_kind *kind, const struct request_row *side, struct error *err)
{
    const struct action action = {.json = side->action,
                                  .digest = digest_of(side->action),
                                  .runs = true,
                                  .idempotent = side->idempotent,
                                  .follows_session = side->follows_session,
                                  .pool = side->pool};
    const struct trial trial = {kind, &action, side->tool_name, side->rule, .binds = true};
    return trial_start(service, txn, parent, &trial, err);
}

bool trial_stop(struct txn *txn, const struct request_row *parent, struct str reason,
                struct str actor, struct error *err)
{
    struct request_row *row = NULL;
    if (parent->status == STATUS_CHECKING && !requests_get(txn, parent->side, ROW_LOCK, &row, err))
        return false;
    return !row || status_is_final(row->status) || job_queue_cancel(txn, row, reason, actor, err);
}

bool request_cancel(struct txn *txn, struct request_row *row, struct str reason, struct str actor,
                    struct error *err)
{
    return trial_stop(txn, row, reason, actor, err) &&
           job_queue_cancel(txn, row, reason, actor, err);
}
