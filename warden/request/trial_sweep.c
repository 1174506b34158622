#include "warden/request/trial_sweep.h"
#include "warden/model/change_set.h"
#include "warden/request/changes.h"
#include "warden/request/decision.h"
#include "warden/request/freeze.h"
#include "warden/request/preview.h"
#include "warden/request/preview_binding.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/rule_state.h"

#include <stdio.h>

bool trial_renew(const struct service *service, struct txn *txn, struct request_row *row,
                 struct error *err)
{
    struct request_row *preview = NULL, *list = NULL;
    if (!preview_binding_job(txn, row, &preview, err) ||
        !binding_job(txn, row->changes, &list, err))
        return false;
    if (!preview && !list)
        return fail(err, ERR_INVALID, "the executor calls a job stale that was bound to nothing");
    const bool was_approved = row->decided_by.count || row->prompt.len;
    if (!row->decided_by.count && row->attempt >= CHANGE_SET_MAX_ATTEMPTS)
        return request_answer(txn, row, change_set_unsettled(), STR(""), err);
    if (!(was_approved ? binding_void_approvals(txn, row, err)
                       : audit_add(txn, "job.stale", audit_about(row, STR("")), NULL, err)))
        return false;
    /* The rules ask for the changes again after the preview, whose dry run may add to them. */
    row->changes = row->changes_summary = STR("");
    return trial_repeat(service, txn, row, preview ? &trial_preview : &trial_changes,
                        preview ?: list, err);
}

/* Only a preview needs a rule, and only a code check never binds. */
static const struct trial_kind *kind_of(const struct request_row *job)
{
    if (job && job->rule.len)
        return &trial_preview;
    return job && job->binds ? &trial_changes : &trial_code_check;
}

static bool end_trial(const struct service *service, struct txn *txn, struct request_row *row,
                      struct error *err)
{
    struct request_row *job = NULL;
    if (!requests_get(txn, row->side, ROW_LOCK, &job, err))
        return false;
    if (job && !status_is_final(job->status) && txn->now < row->due_at)
        return true; /* another warden went on with it just now, and this is its next trial */
    struct evaluation evaluation = {0};
    if (!trial_stop(txn, row, STR("Its request could wait no longer."), STR(""), err) ||
        !kind_of(job)->take_findings(txn, row, job, err))
        return false;
    if (status_is_final(row->status))
        return true;
    if (!request_reevaluate(service, txn, row, &evaluation, err))
        return false;
    const struct decision *decision = evaluation.decision;
    return decision_apply(service, txn, NULL, row, decision, err) &&
           (!decision->effects.trips_breaker || freeze_by_breaker(txn, &decision->effects, err));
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
    return !is_ours || end_trial(sweep->service, txn, row, err);
}

/* A transaction for each, so that none holds one side job while it waits for another. */
struct sweep trial_sweep(const struct service *service, struct trial_state *state)
{
    return (struct sweep){service, state, .batch_rows = 1, .choose = choose, .step = step};
}
