#include "warden/policy/stateful/state_query.h"

#include "warden/policy/stateful/config.h"
#include "warden/policy/stateful/mailbox_tool.h"
#include "warden/policy/stateful/origin_values.h"

#include <string.h>

#define fail_unknown(err, what) fail(err, ERR_INTERNAL, "%s could not be looked up", what)

struct state_owner state_query_owner(const struct agent *agent, const struct request *request)
{
    return (struct state_owner){agent->name, request->session_id, request->session_is_tied};
}

void state_query_start_over(struct state_query *recall)
{
    recall->shares = NULL;
    recall->share_count = 0;
    recall->marks = recall->tool->marks;
    recall->marks_of_denial = (struct str_list){0};
}

bool state_query_ask_total(struct arena *arena, struct state_query_facts *query, struct digest key,
                           struct error *err)
{
    struct limit_total *total = ARENA_PUSH(arena, query->totals, query->total_count, err);
    if (total)
        total->key = key;
    return total != NULL;
}

bool state_query_total(const struct state_query_facts *facts, struct digest key, int64_t *amount,
                       struct error *err)
{
    for (size_t i = 0; i < facts->total_count; i++) {
        if (strcmp(facts->totals[i].key.hex, key.hex) == 0) {
            *amount = facts->totals[i].amount;
            return true;
        }
    }
    return fail_unknown(err, "a count");
}

/* Each of these leaves *holds true if there are no facts yet, so that the next one asks too. */
static bool test_marks(struct state_query *recall, struct arena *arena,
                       const struct mark_test *test, bool *holds, struct error *err)
{
    struct str_list marks = {0};
    recall->query.wants_marks = true;
    if (!recall->facts)
        return true;
    if (!recall->facts->wants_marks)
        return fail_unknown(err, "the marks");
    if (!stateful_config_live_marks(recall->tool->stateful, recall->facts, recall->now_ms, arena,
                                    &marks, err))
        return false;
    *holds = marks_pass(test, marks);
    return true;
}

static bool test_order(struct state_query *recall, const struct match *match,
                       const struct sequence *order, bool *holds, struct error *err)
{
    struct digest key;
    struct state_query_facts *query = &recall->query;
    if (!sequence_key(order, &query->owner, match->parameters, &key, err))
        return false;
    if (!recall->facts) {
        struct memory_last_run *asked =
            ARENA_PUSH(match->arena, query->last_runs, query->last_run_count, err);
        if (asked)
            asked->key = key;
        return asked != NULL;
    }
    for (size_t i = 0; i < recall->facts->last_run_count; i++) {
        const struct memory_last_run *last = &recall->facts->last_runs[i];
        if (strcmp(last->key.hex, key.hex) == 0) {
            *holds = sequence_holds(order, last, recall->now_ms);
            return true;
        }
    }
    return fail_unknown(err, "an earlier run");
}

static bool test_limit(struct state_query *recall, const struct match *match,
                       const struct rule *rule, size_t calls, bool *holds, struct error *err)
{
    const struct limit *limit = rule->memory->limit;
    const struct limit_use use = {rule->id, &recall->query.owner, match->parameters, calls};
    struct reservation *shares = NULL;
    size_t count = 0;
    if (!limit_shares(match->arena, limit, &use, &shares, &count, err))
        return false;
    *holds = !recall->facts;
    for (size_t i = 0; i < count; i++) {
        int64_t total = 0;
        if (!(recall->facts
                  ? state_query_total(recall->facts, shares[i].key, &total, err)
                  : state_query_ask_total(match->arena, &recall->query, shares[i].key, err)))
            return false;
        if (total + shares[i].amount > recall->total)
            recall->total = total + shares[i].amount;
        *holds |= total + shares[i].amount > limit->max;
        struct reservation *kept =
            ARENA_PUSH(match->arena, recall->shares, recall->share_count, err);
        if (!kept)
            return false;
        *kept = shares[i];
    }
    return true;
}

/* The limit comes last: it counts the requests of which all the rest holds. */
static bool find_miss(struct state_query *recall, const struct match *match,
                      const struct rule *rule, size_t calls, struct error *err)
{
    const struct rule_state_terms *memory = rule->memory;
    bool marked = true, in_order = true, over = true;
    if ((!marks_test_is_empty(&memory->marked) &&
         !test_marks(recall, match->arena, &memory->marked, &marked, err)) ||
        (memory->order && !test_order(recall, match, memory->order, &in_order, err)) ||
        (marked && in_order && memory->limit &&
         !test_limit(recall, match, rule, calls, &over, err)))
        return false;
    if (!marked)
        recall->miss = "marked";
    else if (!in_order)
        recall->miss = memory->order->is_until ? "until" : "after";
    else if (!over)
        recall->miss = "over";
    return true;
}

bool state_query_match(struct state_query *recall, struct match *match, const struct rule *rule,
                       struct match_result *out, struct error *err)
{
    recall->miss = NULL;
    recall->total = -1;
    if (!rule->memory)
        return match_rule(match, rule, out, err);

    /* What it covers counts only once its memory holds too. */
    struct match trial = *match;
    trial.covered = ARENA_NEW(match->arena, bool, match->case_count, err);
    if (!trial.covered || !match_rule(&trial, rule, out, err))
        return false;
    if (!out->matches)
        return true;
    recall->is_needed = true;
    if (!find_miss(recall, match, rule, out->cases, err))
        return false;
    if (recall->miss) {
        *out = (struct match_result){0};
        return true;
    }
    for (size_t i = 0; i < match->case_count; i++)
        match->covered[i] |= trial.covered[i];
    return match->code->assumed ||
           marks_add(match->arena,
                     rule->then == THEN_DENY ? &recall->marks_of_denial : &recall->marks,
                     rule->memory->marks, err);
}

struct state_query_facts *state_query_ask(struct arena *arena,
                                          const struct state_query_facts *query,
                                          struct decision *decision, struct error *err)
{
    if (decision->recall)
        return decision->recall;
    *decision = (struct decision){
        .reason = STR("The rules depend on earlier requests, which could not be looked up."),
        .retryable = true,
        .action = decision->action,
        .recall = ARENA_NEW(arena, struct state_query_facts, 1, err),
    };
    if (decision->recall) {
        *decision->recall = *query;
        decision->recall->action = decision->action.digest;
    }
    return decision->recall;
}

static bool find_last_runs(const struct state_query *recall, const struct match *match,
                           struct str_list *out, struct error *err)
{
    const struct stateful_config *stateful = recall->tool->stateful;
    for (size_t i = 0; i < stateful->order_count; i++) {
        struct digest key;
        if (str_equal(stateful->orders[i].tool, recall->tool->name) &&
            !(sequence_key(&stateful->orders[i], &recall->query.owner, match->parameters, &key,
                           err) &&
              marks_add(match->arena, out,
                        (struct str_list){&(struct str){key.hex, sizeof key.hex - 1}, 1}, err)))
            return false;
    }
    return true;
}

static bool fill_post(const struct state_query *recall, const struct match *match,
                      struct mailbox_action *post, struct error *err)
{
    const struct tool *tool = recall->tool;
    if (!mailbox_tool_fill(match->arena, tool->stateful->rules, tool->post, match->parameters,
                           match->scope, post, err))
        return false;
    if (post->kind != POST_SEND)
        return true;
    if (!recall->facts->wants_marks)
        return fail_unknown(err, "the marks");
    return stateful_config_live_marks(tool->stateful, recall->facts, recall->now_ms, match->arena,
                                      &post->marks, err) &&
           marks_add(match->arena, &post->marks, recall->marks, err);
}

bool state_query_finish(struct state_query *recall, const struct match *match,
                        struct decision *decision, struct error *err)
{
    const struct tool *tool = recall->tool;
    struct state_effects effects = {.owner = recall->query.owner};
    const bool wants_origin_values = decision->verdict == VERDICT_ASK &&
                                     str_list_has(tool->stateful->marks, STR(MARK_UNTRUSTED));
    if ((wants_origin_values &&
         !origin_values_find(match->arena, match->parameters, decision, err)) ||
        !find_last_runs(recall, match, &effects.last_runs, err))
        return false;
    /* A preview may need the agent's memory, whose lock cannot be taken once rows are held. */
    const bool may_preview =
        decision->verdict == VERDICT_ASK && decision->has_preview && tool->stateful->is_used;
    if (!recall->is_needed && !may_preview && !tool->marks.count && !tool->post &&
        !effects.last_runs.count)
        return true;
    if (!recall->facts) {
        recall->query.wants_marks |= tool->post && tool->post->kind == POST_SEND;
        return state_query_ask(match->arena, &recall->query, decision, err) != NULL;
    }

    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK) {
        decision->effects =
            (struct state_effects){.owner = effects.owner, .marks = recall->marks_of_denial};
        return true;
    }
    effects.shares = recall->shares;
    effects.share_count = recall->share_count;
    effects.marks = recall->marks;
    if (tool->post && !fill_post(recall, match, &effects.post, err))
        return false;
    decision->effects = effects;
    return true;
}
