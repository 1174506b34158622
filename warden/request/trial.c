#include "warden/request/trial.h"
#include "common/clock.h"
#include "warden/policy/code/findings.h"
#include "warden/request/agent_state.h"
#include "warden/request/decision.h"
#include "warden/request/freeze.h"
#include "warden/request/preview.h"
#include "warden/request/side_job.h"
#include "warden/store/audit.h"
#include "warden/store/frozen_agents.h"

#include <stdio.h>

bool trial_inspect(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct decision *decision, struct error *err)
{
    const struct side_job job = {
        .purpose = "code check",
        .action = decision->inspection,
        .tool_name = row->tool_name,
        .wait_ms = config_number(service->config, "job_deadline") + MINUTE_MS,
    };
    return side_job_start(service, txn, row, &job, err);
}

static bool take_findings(struct txn *txn, struct request_row *row, const struct request_row *side,
                          struct error *err)
{
    const struct json *result = NULL;
    if (side && status_is_final(side->status) &&
        !json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    row->findings = findings_from_report(result);
    return true;
}

/* The rules may have changed meanwhile, so the request is decided again whatever it waited for. */
static bool go_on(const struct service *service, struct txn *txn, struct request_row *row,
                  struct error *err)
{
    struct request_row *side = NULL;
    if (!requests_get(txn, row->side, ROW_LOCK, &side, err))
        return false;
    if (side && !status_is_final(side->status) && txn->now < row->due_at)
        return true; /* another warden went on with it just now, and this is its next job */
    const bool was_preview = side && audit_is_preview(side);
    if (!side_job_stop(txn, row, STR("Its request could wait no longer."), STR(""), err) ||
        !(was_preview ? preview_take(txn, row, side, err) : take_findings(txn, row, side, err)))
        return false;

    struct request request = {0};
    struct decision decision = {0};
    if (!decision_decide_again(service, txn, row, &request, &decision, err))
        return false;
    const bool is_recorded =
        was_preview && decision.verdict == VERDICT_ASK && str_equal(decision.rule, row->rule);
    return (is_recorded ? decision_alert(txn, row, &request, &decision, err)
                        : decision_record(txn, row, &request, &decision, err)) &&
           decision_apply(service, txn, row, &decision, err) && requests_update(txn, row, err) &&
           (!decision.effects.trips_breaker || freeze_by_breaker(txn, &decision.effects, err));
}

static bool choose(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                   struct request_rows *out, struct error *err)
{
    struct trial_state *state = sweep->context;
    if (!requests_any_checking(txn, &state->any_waits, err))
        return false;
    /* For its lock: a freeze comes wholly before this, and has ended the request, or after. */
    struct str_list frozen = {0};
    const struct str agent = str_from(state->awaited_agent);
    return !state->any_waits ||
           (frozen_list(txn, &frozen, err) &&
            (!agent.len || rule_state_lock(txn, (struct str_list){&agent, 1}, err)) &&
            requests_lock_checked(txn, choice, out, err));
}

static bool step(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                 struct error *err)
{
    struct trial_state *state = sweep->context;
    const struct rules *rules = NULL;
    bool is_ours = true;
    if (!active_rules_borrow(sweep->service->active_rules, &txn->arena, &rules, err) ||
        (rules_are_stateful(rules) && !rule_state_try_lock(txn, row->agent, &is_ours, err)))
        return false;
    snprintf(state->awaited_agent, sizeof state->awaited_agent, "%.*s",
             STR_ARG(is_ours ? STR("") : row->agent));
    return !is_ours || go_on(sweep->service, txn, row, err);
}

/* A transaction for each, so that none holds one side job while it waits for another. */
struct sweep trial_sweep(const struct service *service, struct trial_state *state)
{
    return (struct sweep){service, state, .batch_rows = 1, .choose = choose, .step = step};
}
