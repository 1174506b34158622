#include "warden/cli/local/offline_check.h"

#include "common/log.h"
#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/rules.h"
#include "warden/policy/run/run.h"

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

bool offline_decide(struct offline *offline, const struct offline_question *q, struct arena *arena,
                    struct decision *out, struct error *err)
{
    if (!offline->state && !local_state_new(&offline->state, err))
        return false;
    struct evidence evidence = {.trace = q->trace, .changes = q->changes};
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
    return out->changes_trial ||
           local_state_record(offline->state, out,
                              out->verdict == VERDICT_ASK ? q->if_asked : q->if_allowed, q->now_ms,
                              arena, NULL, err);
}

void offline_forget(struct offline *offline)
{
    local_state_freep(&offline->state);
    offline->state = NULL;
}

void offline_release(struct offline *offline)
{
    offline_forget(offline);
    child_executor_stop(&offline->executor);
}
