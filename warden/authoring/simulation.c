#include "warden/authoring/simulation.h"

#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/sources/local_history.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/stateful/local_state.h"
#include "warden/policy/stateful/state_query.h"

/* What went ahead then is taken to be approved, if it now has to ask. */
static enum run_outcome outcome_of(const struct past_request *past, enum verdict verdict)
{
    if (past->has_status && (past->status == STATUS_FAILED || past->status == STATUS_UNKNOWN))
        return RUN_FAILED;
    const bool was_allowed = past->has_verdict && past->verdict == VERDICT_ALLOW;
    if (past->has_status && (was_allowed || verdict == VERDICT_ASK)) {
        if (past->status == STATUS_REJECTED || past->status == STATUS_CANCELLED ||
            (was_allowed && (past->status == STATUS_EXPIRED || past->status == STATUS_DENIED)))
            return RUN_NOT_DONE;
    }
    const bool went_ahead =
        was_allowed || past->was_approved || (past->has_status && status_went_ahead(past->status));
    return verdict == VERDICT_ALLOW || went_ahead ? RUN_SUCCEEDED : RUN_WAITS;
}

bool simulation_next(struct simulation *simulation, const struct past_request *past,
                     struct evidence evidence, struct arena *arena, struct decision *out,
                     struct error *err)
{
    if (!simulation->state && !local_state_new(&simulation->state, err))
        return false;
    const struct agent *agent = rules_agent(simulation->rules, past->agent);
    if (!agent) {
        *out = (struct decision){.reason = STR("The agent is not in the rules.")};
        return true;
    }
    evidence.findings = past->findings;
    evidence.changes = past->changes;
    evidence.task = past->task;
    *out = local_state_decide(simulation->state, simulation->rules, agent, &past->request, evidence,
                              past->at, arena);
    if (out->changes_trial && !out->depends_on_changes) { /* it was for people to see */
        evidence.changes = &changes_none;
        *out = local_state_decide(simulation->state, simulation->rules, agent, &past->request,
                                  evidence, past->at, arena);
    }
    const enum run_outcome outcome = outcome_of(past, out->verdict);
    if (decision_needs_trial(out))
        return true;
    if (!local_state_record(simulation->state, out, outcome, past->at, arena, NULL, err))
        return false;
    const struct state_owner owner = state_query_owner(agent, &past->request);
    struct earlier earlier = history_entry(&past->request, out, past->at);
    earlier.output = past->output;
    earlier.succeeded = outcome == RUN_SUCCEEDED;
    return outcome < RUN_SUCCEEDED || !rules_stateful_config(simulation->rules)->sources ||
           (out->verdict != VERDICT_ALLOW && out->verdict != VERDICT_ASK) ||
           local_history_add(local_state_history(simulation->state), simulation->rules, &owner,
                             &earlier, err);
}

void simulation_end(struct simulation *simulation)
{
    local_state_free(TAKE(simulation->state));
}

static int looseness(enum verdict verdict)
{
    return verdict == VERDICT_ALLOW ? 2 : verdict == VERDICT_ASK;
}

int simulation_loosening(enum verdict then, enum verdict now)
{
    return looseness(now) - looseness(then);
}
