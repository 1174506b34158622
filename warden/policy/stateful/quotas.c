#include "warden/policy/stateful/quotas.h"

#include "warden/policy/stateful/state_query.h"

#include <inttypes.h>

bool quotas_load(const struct node *map, struct agent_quotas *out, struct error *err)
{
    const struct node *breaker = node_get(map, "breaker"), *denials = NULL, *within = NULL;
    return node_int(node_get(map, "max_waiting"), 1, INT32_MAX, &out->max_waiting, err) &&
           node_int(node_get(map, "max_running"), 1, INT32_MAX, &out->max_running, err) &&
           (!breaker || (node_expect_keys(breaker, "denials within", err) &&
                         node_require(breaker, "denials", &denials, err) &&
                         node_require(breaker, "within", &within, err) &&
                         node_int(denials, 1, INT32_MAX, &out->denials, err) &&
                         node_duration(within, &out->denials_window_ms, err)));
}

static struct digest breaker_key(const struct agent *agent)
{
    return DIGEST_OF_LINES(STR("breaker"), agent->name);
}

static bool would_wait(const struct decision *decision)
{
    return decision_needs_trial(decision) || decision->verdict == VERDICT_ASK;
}

static bool would_run(const struct decision *decision)
{
    return decision_needs_trial(decision) ||
           (decision->verdict == VERDICT_ALLOW && decision->action.runs);
}

static bool ask(struct arena *arena, const struct agent *agent, const struct request *request,
                struct decision *decision, struct error *err)
{
    const struct agent_quotas *quotas = &agent->quotas;
    const bool wants_load =
        (quotas->max_waiting || quotas->max_running) &&
        (decision->lookup || would_wait(decision) || (quotas->max_running && would_run(decision)));
    if (!wants_load && !quotas->denials)
        return true;
    struct state_facts *wanted = state_query_ask(
        arena, &(struct state_facts){.owner = state_query_owner(agent, request)}, decision, err);
    if (!wanted)
        return false;
    wanted->wants_load = wants_load;
    return !quotas->denials || state_query_ask_total(arena, wanted, breaker_key(agent), err);
}

static bool refuse_at_cap(struct arena *arena, struct decision *decision, int64_t cap,
                          const char *key, const char *what, struct error *err)
{
    *decision = (struct decision){.retryable = true,
                                  .alerts = decision->alerts,
                                  .repairs = decision->repairs,
                                  .action = decision->action,
                                  .effects.owner = decision->effects.owner};
    return arena_printf(arena, &decision->reason, err,
                        "This agent has as many %s as it may (%s: %" PRId64
                        "); ask again when one has ended.",
                        what, key, cap);
}

static bool apply_caps(struct arena *arena, const struct agent_quotas *quotas,
                       const struct state_facts *facts, struct decision *decision,
                       struct error *err)
{
    const bool is_crowded = quotas->max_waiting && facts->waiting >= quotas->max_waiting;
    const bool is_busy = quotas->max_running && facts->running >= quotas->max_running;
    if (is_crowded && would_wait(decision))
        return refuse_at_cap(arena, decision, quotas->max_waiting, "max_waiting",
                             "requests waiting", err);
    if (is_busy && would_run(decision))
        return refuse_at_cap(arena, decision, quotas->max_running, "max_running",
                             "jobs queued or running", err);
    decision->effects.is_at_job_cap = is_busy;
    return true;
}

static bool count_denial(struct arena *arena, const struct agent *agent,
                         const struct state_facts *facts, struct state_effects *effects,
                         struct error *err)
{
    int64_t total = 0;
    struct reservation *reservation = ARENA_NEW(arena, struct reservation, 1, err);
    if (!reservation || !state_query_total(facts, breaker_key(agent), &total, err))
        return false;
    *reservation =
        (struct reservation){breaker_key(agent), AMOUNT_ONE, agent->quotas.denials_window_ms};
    effects->reservations = reservation;
    effects->reservation_count = 1;
    effects->trips_breaker = total / AMOUNT_ONE + 1 >= agent->quotas.denials;
    return true;
}

bool quotas_apply(struct arena *arena, const struct agent *agent, const struct request *request,
                  const struct state_facts *facts, struct decision *decision, struct error *err)
{
    if (!facts)
        return ask(arena, agent, request, decision, err);
    decision->effects.owner = state_query_owner(agent, request);
    if (decision->verdict == VERDICT_DENY && !decision->retryable && agent->quotas.denials)
        return count_denial(arena, agent, facts, &decision->effects, err);
    return apply_caps(arena, &agent->quotas, facts, decision, err);
}
