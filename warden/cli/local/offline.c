#include "warden/cli/local/offline.h"

#include "common/log.h"

bool offline_decide(struct offline *offline, const struct offline_question *q, struct arena *arena,
                    struct decision *out, struct error *err)
{
    if (!offline->state && !local_state_new(&offline->state, err))
        return false;
    struct evidence evidence = {.trace = q->trace};
    *out = local_state_decide(offline->state, offline->rules, q->agent, q->request, evidence,
                              q->now_ms, arena);
    if (out->code_check) {
        if (!offline->executor.link)
            log_info("starting a sandbox, only to parse code; none of it runs");
        evidence.findings = local_executor_inspect(&offline->executor, out->code_check, arena);
        *out = local_state_decide(offline->state, offline->rules, q->agent, q->request, evidence,
                                  q->now_ms, arena);
    }
    return local_state_record(offline->state, out,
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
    local_executor_stop(&offline->executor);
}
