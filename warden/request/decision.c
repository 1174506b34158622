#include "warden/request/decision.h"
#include "warden/policy/watch_mode.h"
#include "warden/request/agent_state.h"
#include "warden/request/approval_needs.h"
#include "warden/request/changes.h"
#include "warden/request/job_queue.h"
#include "warden/request/received_event.h"
#include "warden/request/state.h"
#include "warden/request/trial.h"
#include "warden/runtime/alert.h"
#include "warden/store/counters.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/rule_sets.h"

static void put_members(struct buf *out, const struct request *request,
                        const struct decision *decision)
{
    json_put_text(out, "verdict", verdict_name(decision->verdict));
    json_put_optional(out, "rule", decision->rule);
    json_put_string(out, "reason", decision->reason);
    json_put_string(out, "rule_set", decision->rule_set);
    watch_put(out, &decision->watch);
    if (request->session_is_tied)
        json_put_bool(out, "tied", true);
    if (decision->effects.marks.count)
        json_put_strings(out, "marks", decision->effects.marks);
    if (decision->repairs.count)
        json_put_strings(out, "repairs", decision->repairs);
    if (decision->need_count)
        approval_needs_put(out, "needs", decision);
    if (decision->action.json.len) {
        json_put_text(out, "digest", decision->action.digest.hex);
        json_put_raw(out, "action", decision->action.json);
    }
}

static bool audit_verdict(struct txn *txn, const struct request_row *row,
                          const struct request *request, const struct decision *decision,
                          struct error *err)
{
    if (row->received_event) {
        put_members(&row->received_event->payload, request, decision);
        return true;
    }
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    put_members(&payload, request, decision);
    json_close(&payload, '}');
    return audit_add(txn, "request.decided", audit_about(row, STR("")), &payload, err);
}

/* The rules may be others than those that asked. */
static bool audit_recheck(struct txn *txn, const struct request_row *row,
                          const struct decision *decision, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_text(&payload, "verdict", verdict_name(decision->verdict));
    json_put_optional(&payload, "rule", decision->rule);
    json_put_string(&payload, "rule_set", decision->rule_set);
    json_close(&payload, '}');
    return audit_add(txn, "approval.rechecked", audit_about(row, STR("")), &payload, err);
}

/* Not if each of the rules that call for one has raised it before. */
static bool raise_alert(struct txn *txn, struct request_row *row, const struct request *request,
                        const struct decision *decision, struct error *err)
{
    bool is_new = false;
    for (size_t i = 0; i < decision->alerts.count; i++)
        is_new = is_new || !str_list_has(row->alerted, decision->alerts.items[i]);
    if (!is_new)
        return true;
    row->alerted = decision->alerts;
    const struct alert alert = {.kind = "rule",
                                .subject = audit_about(row, STR("")),
                                .reason = decision->reason,
                                .request_id = row->request_id,
                                .request = request,
                                .decision = decision};
    return alert_raise(txn, &alert, err);
}

bool decision_record(struct txn *txn, struct request_row *row, const struct request *request,
                     const struct decision *decision, struct error *err)
{
    const bool asks_as_before = row->preview.len && decision->verdict == VERDICT_ASK &&
                                str_equal(decision->rule, row->rule);
    if (row->status == STATUS_PENDING) {
        if (!decision->changes_trial && !audit_recheck(txn, row, decision, err))
            return false;
    } else if (!asks_as_before) {
        row->rule = decision->rule;
        row->action = decision->action.json;
        row->digest = row->action.len ? str_from(decision->action.digest.hex) : STR("");
        if (decision_needs_trial(decision) || decision->lookup)
            return decision->lookup || agent_state_take_verdict(txn, row, decision, err);
        counters_verdict(txn, decision->verdict);
        if (!audit_verdict(txn, row, request, decision, err))
            return false;
        row->action_is_recorded = row->action.len > 0;
    }
    return raise_alert(txn, row, request, decision, err) &&
           agent_state_take_verdict(txn, row, decision, err);
}

static bool evaluate_row(const struct service *service, struct txn *txn,
                         const struct request_row *row, struct evaluation *out, struct error *err)
{
    out->arena = &txn->arena;
    if (!(out->request = ARENA_NEW(out->arena, struct request, 1, err)) ||
        !(out->decision = ARENA_NEW(out->arena, struct decision, 1, err)) ||
        !active_rules_borrow(service->active_rules, out->arena, &out->rules, err) ||
        !request_parse(out->arena, row->body, out->request, err))
        return false;
    if (row->session_id.len) /* it may have come from the token, and not be in the body */
        out->request->session_id = row->session_id;
    out->request->session_is_tied = row->session_is_tied;
    const struct json *action = NULL;
    if (row->action.len && !json_parse(out->arena, row->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    out->request->caller.in_cell = json_get_bool(action, "in_cell");

    const struct agent *agent = rules_agent(out->rules, row->agent);
    struct evidence evidence;
    if (!changes_evidence(txn, row, &evidence, err))
        return false;
    *out->decision = (struct decision){.reason = STR("The agent is no longer in the rules."),
                                       .rule_set = rules_digest(out->rules)};
    if (agent)
        *out->decision =
            policy_decide_with(out->rules, agent, out->request, &evidence, txn->now, out->arena);
    return !out->decision->lookup ||
           (rule_state_lock(txn, (struct str_list){&row->agent, 1}, err) &&
            rule_state_load(txn, &out->decision->lookup, 1, err));
}

bool request_reevaluate(const struct service *service, struct txn *txn, struct request_row *row,
                        struct evaluation *evaluation, struct error *err)
{
    if (!evaluation->rules && !evaluate_row(service, txn, row, evaluation, err))
        return false;
    struct decision *decision = evaluation->decision;
    if (decision->lookup && !agent_state_decide(txn, evaluation->rules, evaluation->request, row,
                                                evaluation->arena, decision, err))
        return false;
    const bool may_go_on = decision->verdict == VERDICT_ALLOW || decision->verdict == VERDICT_ASK ||
                           decision_needs_trial(decision);
    if (may_go_on && !str_is(row->digest, decision->action.digest.hex))
        *decision = (struct decision){
            .reason = STR("The tool changed while the request waited, so something else would run "
                          "now; ask again."),
            .retryable = true,
            .rule_set = rules_digest(evaluation->rules)};
    return decision_record(txn, row, evaluation->request, decision, err);
}

/* Records nothing, but what the row holds of limits is given back. */
static bool rehearse(const struct service *service, struct txn *txn, struct request_row *row,
                     struct evaluation *now, struct str *needs, struct error *err)
{
    return evaluate_row(service, txn, row, now, err) &&
           (!now->decision->lookup || agent_state_decide(txn, now->rules, now->request, row,
                                                         now->arena, now->decision, err)) &&
           approval_needs_write(now->arena, now->decision, needs, err);
}

bool request_foresee(const struct service *service, struct txn *txn, struct str id,
                     struct outlook *out, struct error *err)
{
    *out = (struct outlook){0};
    struct request_row *row = NULL;
    struct evaluation now = {0};
    struct str needs = {0};
    if (!requests_get(txn, id, ROW_READ, &row, err))
        return false;
    if (!row || row->is_erased || !row->body.len)
        return true;
    if (!rehearse(service, txn, row, &now, &needs, err))
        return false;
    const struct decision *decision = now.decision;
    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK &&
        !decision_needs_trial(decision))
        out->denial = decision->reason;
    else if (!str_is(row->digest, decision->action.digest.hex))
        out->denial = STR("The tool has changed, so something else would run.");
    else if (decision->verdict == VERDICT_ASK)
        out->needs = needs;
    return true;
}

/* Under the same rules it is not judged again, since its own marks could count against it. */
static bool has_newer_rules(const struct service *service, struct txn *txn,
                            const struct request_row *row, bool *out, struct error *err)
{
    const struct rules *rules = NULL;
    struct rule_set *sets = NULL;
    size_t count = 0;
    if (!active_rules_borrow(service->active_rules, &txn->arena, &rules, err) ||
        !rule_sets_list(txn, rules_digest(rules), &sets, &count, err))
        return false;
    *out = count == 0 || sets[0].last_loaded_at >= row->changed_at;
    return true;
}

bool request_confirm(const struct service *service, struct txn *txn, struct request_row *row,
                     struct str *objection, struct error *err)
{
    struct str_list frozen = {0};
    bool is_judged = false;
    if (!frozen_list(txn, &frozen, err) || !has_newer_rules(service, txn, row, &is_judged, err))
        return false;
    *objection = row->status != STATUS_ALLOWED || row->is_erased ? STR("It was not allowed.")
                 : str_list_has(frozen, row->agent)              ? STR(REASON_FROZEN)
                                                                 : STR("");
    if (objection->len || !is_judged)
        return true;

    struct evaluation now = {0};
    struct str needs = {0};
    if (!rehearse(service, txn, row, &now, &needs, err))
        return false;
    const enum verdict verdict = now.decision->verdict;
    if (verdict != VERDICT_ALLOW &&
        (verdict != VERDICT_ASK || !row->prompt.len || !str_equal(needs, row->needs)))
        *objection = STR("The rules have changed since it was allowed; ask again.");
    return true;
}

bool request_proceed(const struct service *service, struct txn *txn, struct request_row *row,
                     const struct decision *decision, struct str reason, struct error *err)
{
    struct mailbox_receipt receipt;
    if (!agent_state_release(txn, row, &decision->effects, &receipt, err))
        return false;
    if (!decision->effects.mailbox.kind)
        return job_queue_release(service, txn, row, &decision->action, reason, err);
    struct result result = {0};
    result_from_receipt(&receipt, &result);
    return request_answer(txn, row, result, STR(""), err);
}

bool decision_apply(const struct service *service, struct txn *txn, struct prompt_batch *batch,
                    struct request_row *row, const struct decision *decision, struct error *err)
{
    if (decision->verdict == VERDICT_ALLOW)
        return request_proceed(service, txn, row, decision, decision->reason, err);
    struct str approved = {0};
    if (decision->verdict == VERDICT_ASK)
        return prompt_begin(service, txn, batch, row, decision, &approved, err) &&
               (!approved.len || request_proceed(service, txn, row, decision, approved, err));

    row->rule = decision->rule;
    if (decision->changes_trial)
        return changes_begin(service, txn, row, decision->changes_trial, err);
    row->decided_by = (struct str_list){0}; /* of one that waited for its preview's check */
    const bool was_shown = row->status == STATUS_PENDING; /* then anything but a yes denies it */
    if (decision->code_check && !was_shown) {
        const struct trial check = {&trial_code_check, decision->code_check,
                                    .tool_name = row->tool_name};
        return trial_start(service, txn, row, &check, err);
    }
    const struct result result = {
        .status =
            decision->verdict == VERDICT_INVALID && !was_shown ? STATUS_INVALID : STATUS_DENIED,
        .reason = decision->reason,
        .retryable = decision->retryable,
    };
    return request_answer(txn, row, result, STR(""), err);
}
