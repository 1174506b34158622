#include "warden/policy/set/pair.h"

#include "warden/policy/names.h"
#include "warden/policy/policy.h"
#include "warden/policy/rules_internal.h"
#include "warden/policy/stateful/marks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static void free_changed(void *rules)
{
    rules_free(rules);
}

static bool keep_common(struct arena *arena, struct str_list *list, struct str_list other,
                        struct error *err)
{
    struct names common = {0};
    for (size_t i = 0; i < list->count; i++)
        if (str_list_has(other, list->items[i]) && !names_add(arena, &common, list->items[i], err))
            return false;
    *list = names_list(common);
    return true;
}

/* An agent that was deleted can still be told from others, so that it hears why it is denied. */
static bool narrow_agent(struct arena *arena, struct agent *agent, const struct agent *changed,
                         struct error *err)
{
    if (!changed) {
        agent->tools = (struct str_list){0};
        return true;
    }
    if (agent->auth != changed->auth)
        agent->auth = AGENT_BY_KEY; /* and they have no key in common */
    return keep_common(arena, &agent->keys, changed->keys, err) &&
           keep_common(arena, &agent->tools, changed->tools, err);
}

bool pair_new(const struct rules *old, struct rules **changed, struct str notice,
              struct rules **out, struct error *err)
{
    REQUIRE(!old->changed);
    CLEANUP(rules_freep) struct rules *taken = TAKE(*changed);
    CLEANUP(rules_freep) struct rules *pair = malloc(sizeof *pair);
    if (!pair)
        return fail(err, ERR_RETRY, "no memory for the rules");
    *pair = *old;
    pair->arena = arena_with_limit(old->arena.limit);
    pair->changed = taken;
    pair->stateful.is_used |= taken->stateful.is_used;
    pair->stateful.sources |= taken->stateful.sources;
    pair->stateful.life_count =
        0; /* so that no mark is pruned which one of the sets still goes by */

    const size_t count = rules_agent_count(old);
    if (!arena_own(&pair->arena, free_changed, TAKE(taken), err) ||
        !arena_copy(&pair->arena, notice, &pair->notice, err) ||
        !(pair->agents = ARENA_NEW(&pair->arena, struct agent, count, err)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct agent *agent = &pair->agents[i];
        *agent = old->agents[i];
        if (!narrow_agent(&pair->arena, agent, rules_agent(pair->changed, agent->name), err))
            return false;
    }
    *out = TAKE(pair);
    return true;
}

const struct rules *pair_changed(const struct rules *rules)
{
    return rules->changed;
}

struct str pair_notification(const struct rules *rules)
{
    return rules->notice;
}

/* The lower, the stricter. A refusal makes a trial needless. */
enum rank {
    RANK_DENY,
    RANK_INVALID,
    RANK_DENY_FOR_NOW,
    RANK_CODE_CHECK,
    RANK_CHANGES_TRIAL,
    RANK_ASK,
    RANK_ALLOW
};

static enum rank rank_of(const struct decision *decision)
{
    if (decision->code_check)
        return RANK_CODE_CHECK;
    if (decision->changes_trial)
        return RANK_CHANGES_TRIAL;
    if (decision->verdict == VERDICT_DENY)
        return decision->retryable ? RANK_DENY_FOR_NOW : RANK_DENY;
    return decision->verdict == VERDICT_ALLOW ? RANK_ALLOW
           : decision->verdict == VERDICT_ASK ? RANK_ASK
                                              : RANK_INVALID;
}

/* Nothing else may have the lookup yet, since it is added to. */
static bool join_lookups(struct arena *arena, struct state_facts *lookup,
                         const struct state_facts *other, struct error *err)
{
    if (!lookup->action.hex[0])
        lookup->action = other->action;
    lookup->wants_marks |= other->wants_marks;
    lookup->wants_load |= other->wants_load;
    lookup->wants_sources |= other->wants_sources;
    lookup->may_ask |= other->may_ask;
    for (size_t i = 0; i < other->total_count; i++) {
        if (!ARENA_PUSH(arena, lookup->totals, lookup->total_count, err))
            return false;
        lookup->totals[lookup->total_count - 1] = other->totals[i];
    }
    for (size_t i = 0; i < other->last_run_count; i++) {
        if (!ARENA_PUSH(arena, lookup->last_runs, lookup->last_run_count, err))
            return false;
        lookup->last_runs[lookup->last_run_count - 1] = other->last_runs[i];
    }
    return true;
}

/* A limit that both sets have counts a request once. */
static bool join_reservations(struct arena *arena, struct state_effects *effects,
                              const struct state_effects *other, struct error *err)
{
    struct reservation *reservations = ARENA_NEW(
        arena, struct reservation, effects->reservation_count + other->reservation_count, err);
    if (!reservations)
        return false;
    size_t count = 0;
    for (; count < effects->reservation_count; count++)
        reservations[count] = effects->reservations[count];
    for (size_t i = 0; i < other->reservation_count; i++) {
        const struct reservation *reservation = &other->reservations[i];
        size_t at = 0;
        while (at < count && strcmp(reservations[at].key.hex, reservation->key.hex) != 0)
            at++;
        count += at == count;
        reservations[at] = (struct reservation){
            reservation->key, MAX(reservations[at].amount, reservation->amount),
            MAX(reservations[at].window_ms, reservation->window_ms)};
    }
    effects->reservations = reservations;
    effects->reservation_count = count;
    return true;
}

static bool join_effects(struct arena *arena, struct state_effects *effects,
                         const struct state_effects *other, struct error *err)
{
    if (effects->owner.agent.len == 0)
        effects->owner = other->owner;
    effects->is_at_job_cap |= other->is_at_job_cap;
    effects->trips_breaker |= other->trips_breaker;
    return join_reservations(arena, effects, other, err) &&
           marks_add(arena, &effects->marks, other->marks, err) &&
           marks_add(arena, &effects->last_runs, other->last_runs, err) &&
           marks_add(arena, &effects->mailbox.marks, other->mailbox.marks, err);
}

static bool has_terms(const struct approval_need *need, const struct approval_need *other)
{
    for (size_t i = 0; i < other->barred.count; i++)
        if (!str_list_has(need->barred, other->barred.items[i]))
            return false;
    return str_equal(need->rule, other->rule) && str_equal(need->group, other->group) &&
           need->count == other->count && need->wait_ms == other->wait_ms &&
           need->web_only == other->web_only &&
           need->signed_in_within_ms == other->signed_in_within_ms &&
           need->grant.span_ms == other->grant.span_ms && need->grant.uses == other->grant.uses;
}

/* A rule whose terms were changed is there twice. */
static bool join_needs(struct arena *arena, struct decision *decision, const struct decision *other,
                       struct error *err)
{
    struct approval_need *needs =
        ARENA_NEW(arena, struct approval_need, decision->need_count + other->need_count, err);
    if (!needs)
        return false;
    size_t count = 0;
    for (; count < decision->need_count; count++)
        needs[count] = decision->needs[count];
    for (size_t i = 0; i < other->need_count; i++) {
        size_t at = 0;
        while (at < count && !has_terms(&needs[at], &other->needs[i]))
            at++;
        if (at == count)
            needs[count++] = other->needs[i];
    }
    _Static_assert(offsetof(struct approval_need, rule) == 0, "names_sort() wants the name first");
    names_sort(needs, count, sizeof *needs);
    decision->needs = needs;
    decision->need_count = count;
    return true;
}

static bool would_do_the_same(const struct action *a, const struct action *b)
{
    return str_equal(a->json, b->json) && str_equal(a->pool, b->pool);
}

/* `other` is no stricter than `decision`. */
static bool join(struct arena *arena, struct decision *decision, const struct decision *other,
                 struct error *err)
{
    if (!marks_add(arena, &decision->alerts, other->alerts, err))
        return false;
    if (rank_of(decision) < RANK_CODE_CHECK)
        return decision->verdict != VERDICT_DENY || other->verdict != VERDICT_DENY ||
               join_effects(arena, &decision->effects, &other->effects, err);
    if (!would_do_the_same(&decision->action, &other->action)) {
        *decision = (struct decision){
            .reason = STR("This tool is being changed, and an operator has yet to confirm the "
                          "change; ask again later."),
            .retryable = true,
            .alerts = decision->alerts,
            .action = decision->action,
            .rule_set = decision->rule_set};
        return true;
    }
    if (decision_needs_trial(decision))
        return true;
    decision->action.idempotent &= other->action.idempotent;
    if (decision->origin_value_count == 0) {
        decision->origin_values = other->origin_values;
        decision->origin_value_count = other->origin_value_count;
    }
    return join_needs(arena, decision, other, err) &&
           join_effects(arena, &decision->effects, &other->effects, err);
}

struct decision pair_stricter(const struct decision *old, const struct decision *changed,
                              struct arena *arena)
{
    struct error err;
    if (old->lookup || changed->lookup) {
        if (!old->lookup || !changed->lookup) {
            const struct decision *open = old->lookup ? old : changed;
            open->lookup->may_ask = true; /* the other set may */
            return *open;
        }
        if (join_lookups(arena, old->lookup, changed->lookup, &err))
            return *old;
    } else {
        const bool is_changed = rank_of(changed) < rank_of(old);
        struct decision decision = is_changed ? *changed : *old;
        decision.has_preview = old->has_preview; /* a pair has the old set's tools */
        if (join(arena, &decision, is_changed ? old : changed, &err))
            return decision;
    }
    return (struct decision){
        .reason = STR("The request needs too much memory to judge; send a smaller one."),
        .rule_set = old->rule_set};
}
