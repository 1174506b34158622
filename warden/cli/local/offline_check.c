#include "warden/cli/local/offline_check.h"

#include "common/log.h"
#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/rules.h"
#include "warden/policy/run/run.h"
#include "warden/policy/sources/local_history.h"
#include "warden/policy/stateful/state_query.h"

#include <inttypes.h>

#define DEPENDS "The verdict depends on the session's staged changes."
#define DEPENDS_ON_ROWS "The verdict depends on the rows that would change."

static bool decide_without_changes(struct offline *offline, const struct offline_question *q,
                                   struct evidence evidence, struct arena *arena,
                                   struct decision *out, struct error *err)
{
    const char *on_what =
        run_sql(rules_tool(offline->rules, q->request->tool_name)->run) ? DEPENDS_ON_ROWS : DEPENDS;
    const bool depends = out->depends_on_changes;
    evidence.changes = &changes_none;
    evidence.trace = depends ? NULL : evidence.trace; /* which has those rules as unchecked */
    const struct decision with_none = local_state_decide(offline->state, offline->rules, q->agent,
                                                         q->request, evidence, q->now_ms, arena);
    if (depends && with_none.verdict != VERDICT_ASK)
        return arena_printf(arena, &out->reason, err,
                            "%s To try some, give a case `changes` and run `warden rules test`.",
                            on_what);
    *out = with_none;
    return !depends ||
           arena_printf(arena, &out->reason, err, "%.*s %s", STR_ARG(with_none.reason), on_what);
}

static bool keep_output(struct offline *offline, const struct offline_question *q,
                        const struct decision *decision, enum run_outcome outcome,
                        struct arena *arena, struct error *err)
{
    const struct request *request = q->request;
    const struct state_owner owner = state_query_owner(q->agent, request);
    struct earlier earlier = history_entry(request, decision, q->now_ms);
    earlier.request_id = request->request_id;
    earlier.succeeded = outcome == RUN_SUCCEEDED;
    if (outcome < RUN_SUCCEEDED ||
        !(earlier.was_approved || (decision->verdict == VERDICT_ALLOW && request->output)))
        return true;
    return (earlier.request_id.len ||
            arena_printf(arena, &earlier.request_id, err, "%" PRId64, offline->count)) &&
           (!request->output || history_output_of(arena, request->output, &earlier.output, err)) &&
           local_history_add(local_state_history(offline->state), offline->rules, &owner, &earlier,
                             err);
}

bool offline_decide(struct offline *offline, const struct offline_question *q, struct arena *arena,
                    struct decision *out, struct error *err)
{
    if (!offline->state && !local_state_new(&offline->state, err))
        return false;
    struct evidence evidence = {.trace = q->trace, .changes = q->changes, .task = q->task};
    offline->count++;
    *out = local_state_decide(offline->state, offline->rules, q->agent, q->request, evidence,
                              q->now_ms, arena);
    if (out->code_check) {
        if (!offline->executor.link)
            log_info("starting a sandbox, only to parse code; none of it runs");
        evidence.findings = child_executor_inspect(&offline->executor, out->code_check, arena);
        *out = local_state_decide(offline->state, offline->rules, q->agent, q->request, evidence,
                                  q->now_ms, arena);
    }
    if (out->changes_trial && !decide_without_changes(offline, q, evidence, arena, out, err))
        return false;
    const enum run_outcome outcome = out->verdict == VERDICT_ASK ? q->if_asked : q->if_allowed;
    return out->changes_trial ||
           (local_state_record(offline->state, out, outcome, q->now_ms, arena, NULL, err) &&
            keep_output(offline, q, out, outcome, arena, err));
}

void offline_forget(struct offline *offline)
{
    local_state_freep(&offline->state);
    offline->state = NULL;
    offline->count = 0;
}

void offline_release(struct offline *offline)
{
    offline_forget(offline);
    child_executor_stop(&offline->executor);
}
