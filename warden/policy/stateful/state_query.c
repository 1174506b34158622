#include "warden/policy/stateful/state_query.h"

#include "warden/policy/stateful/config.h"
#include "warden/policy/stateful/mailbox_tool.h"

#include <string.h>

#define fail_unknown(err, what) fail(err, ERR_INTERNAL, "%s could not be looked up", what)

struct state_owner state_query_owner(const struct agent *agent, const struct request *request)
{
    return (struct state_owner){agent->name, request->session_id, request->session_is_tied};
}

void state_query_start_over(struct state_query *query)
{
    query->reservations = NULL;
    query->reservation_count = 0;
    query->marks = query->tool->marks;
    query->marks_of_denial = (struct str_list){0};
}

bool state_query_ask_total(struct arena *arena, struct state_facts *wanted, struct digest key,
                           struct error *err)
{
    struct limit_total *total = ARENA_PUSH(arena, wanted->totals, wanted->total_count, err);
    if (total)
        total->key = key;
    return total != NULL;
}

bool state_query_total(const struct state_facts *facts, struct digest key, int64_t *amount,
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
static bool test_marks(struct state_query *query, struct arena *arena, const struct mark_test *test,
                       bool *holds, struct error *err)
{
    struct str_list marks = {0};
    query->wanted.wants_marks = true;
    if (!query->facts)
        return true;
    if (!query->facts->wants_marks)
        return fail_unknown(err, "the marks");
    if (!stateful_config_live_marks(query->tool->stateful, query->facts, query->now_ms, arena,
                                    &marks, err))
        return false;
    *holds = marks_pass(test, marks);
    return true;
}

static bool test_sequence(struct state_query *query, const struct match *match,
                          const struct sequence *sequence, bool *holds, struct error *err)
{
    struct digest key;
    struct state_facts *wanted = &query->wanted;
    if (!sequence_key(sequence, &wanted->owner, match->parameters, &key, err))
        return false;
    if (!query->facts) {
        struct last_run *asked =
            ARENA_PUSH(match->arena, wanted->last_runs, wanted->last_run_count, err);
        if (asked)
            asked->key = key;
        return asked != NULL;
    }
    for (size_t i = 0; i < query->facts->last_run_count; i++) {
        const struct last_run *last = &query->facts->last_runs[i];
        if (strcmp(last->key.hex, key.hex) == 0) {
            *holds = sequence_holds(sequence, last, query->now_ms);
            return true;
        }
    }
    return fail_unknown(err, "an earlier run");
}

static bool test_limit(struct state_query *query, const struct match *match,
                       const struct rule *rule, size_t calls, bool *holds, struct error *err)
{
    const struct limit *limit = rule->state->limit;
    const struct limit_use use = {rule->id, &query->wanted.owner, match->parameters, calls};
    struct reservation *reservations = NULL;
    size_t count = 0;
    if (!limit_reserve(match->arena, limit, &use, &reservations, &count, err))
        return false;
    *holds = !query->facts;
    for (size_t i = 0; i < count; i++) {
        int64_t total = 0;
        if (!(query->facts
                  ? state_query_total(query->facts, reservations[i].key, &total, err)
                  : state_query_ask_total(match->arena, &query->wanted, reservations[i].key, err)))
            return false;
        if (total + reservations[i].amount > query->total)
            query->total = total + reservations[i].amount;
        *holds |= total + reservations[i].amount > limit->max;
        struct reservation *kept =
            ARENA_PUSH(match->arena, query->reservations, query->reservation_count, err);
        if (!kept)
            return false;
        *kept = reservations[i];
    }
    return true;
}

/* The limit comes last: it counts the requests of which all the rest holds. */
static bool find_miss(struct state_query *query, const struct match *match, const struct rule *rule,
                      size_t calls, struct error *err)
{
    const struct rule_state_terms *terms = rule->state;
    bool marked = true, in_sequence = true, over = true;
    if ((!marks_test_is_empty(&terms->marked) &&
         !test_marks(query, match->arena, &terms->marked, &marked, err)) ||
        (terms->sequence && !test_sequence(query, match, terms->sequence, &in_sequence, err)) ||
        (marked && in_sequence && terms->limit &&
         !test_limit(query, match, rule, calls, &over, err)))
        return false;
    if (!marked)
        query->miss = "marked";
    else if (!in_sequence)
        query->miss = terms->sequence->is_until ? "until" : "after";
    else if (!over)
        query->miss = "over";
    return true;
}

static bool match_stateful(struct state_query *query, struct match *match, const struct rule *rule,
                           struct match_result *out, struct error *err)
{
    /* What it covers counts only once its stateful terms hold too. */
    struct match tentative = *match;
    tentative.covered = ARENA_NEW(match->arena, bool, match->case_count, err);
    if (!tentative.covered || !match_rule(&tentative, rule, out, err))
        return false;
    if (!out->matches)
        return true;
    query->is_needed = true;
    if (!find_miss(query, match, rule, out->cases, err))
        return false;
    if (query->miss) {
        *out = (struct match_result){0};
        return true;
    }
    for (size_t i = 0; i < match->case_count; i++)
        match->covered[i] |= tentative.covered[i];
    return match_is_assumed(match, rule) ||
           marks_add(match->arena,
                     rule->then == THEN_DENY ? &query->marks_of_denial : &query->marks,
                     rule->state->marks, err);
}

bool state_query_match(struct state_query *query, struct match *match, const struct rule *rule,
                       struct match_result *out, struct error *err)
{
    query->miss = NULL;
    query->total = -1;
    query->is_needed |= rule->sources != 0;
    if (rule->sources && !query->facts) { /* it may match, so all that it would ask is asked */
        *out = (struct match_result){0};
        query->wanted.wants_sources |= rule->sources;
        query->wanted.may_ask |= rule->then == THEN_ASK;
        return !rule->state || find_miss(query, match, rule, 1, err);
    }
    if (rule->sources && (rule->sources & ~query->facts->wants_sources))
        return fail_unknown(err, "where a value comes from");
    if (!(rule->state ? match_stateful(query, match, rule, out, err)
                      : match_rule(match, rule, out, err)))
        return false;
    query->wanted.may_ask |= out->matches && rule->then == THEN_ASK;
    return true;
}

struct state_facts *state_query_ask(struct arena *arena, const struct state_facts *wanted,
                                    struct decision *decision, struct error *err)
{
    if (decision->lookup)
        return decision->lookup;
    const bool may_ask = decision->verdict == VERDICT_ASK || decision_needs_trial(decision);
    *decision = (struct decision){
        .reason = STR("The rules depend on earlier requests, which could not be looked up."),
        .retryable = true,
        .action = decision->action,
        .lookup = ARENA_NEW(arena, struct state_facts, 1, err),
    };
    if (decision->lookup) {
        *decision->lookup = *wanted;
        decision->lookup->action = decision->action.digest;
        decision->lookup->may_ask |= may_ask;
    }
    return decision->lookup;
}

static bool find_last_runs(const struct state_query *query, const struct match *match,
                           struct str_list *out, struct error *err)
{
    const struct stateful_config *stateful = query->tool->stateful;
    /* The warden never learns how the work of a caller went, so that is no run. */
    for (size_t i = 0; !match->scope->caller.runs && i < stateful->sequence_count; i++) {
        struct digest key;
        if (str_equal(stateful->sequences[i].tool, query->tool->name) &&
            !(sequence_key(&stateful->sequences[i], &query->wanted.owner, match->parameters, &key,
                           err) &&
              marks_add(match->arena, out,
                        (struct str_list){&(struct str){key.hex, sizeof key.hex - 1}, 1}, err)))
            return false;
    }
    return true;
}

static bool fill_mailbox(const struct state_query *query, const struct match *match,
                         struct mailbox_action *mailbox, struct error *err)
{
    const struct tool *tool = query->tool;
    if (!mailbox_tool_fill(match->arena, tool->stateful->rules, tool->mailbox, match->parameters,
                           match->scope, mailbox, err))
        return false;
    if (mailbox->kind != MAILBOX_SEND)
        return true;
    if (!query->facts->wants_marks)
        return fail_unknown(err, "the marks");
    return stateful_config_live_marks(tool->stateful, query->facts, query->now_ms, match->arena,
                                      &mailbox->marks, err) &&
           marks_add(match->arena, &mailbox->marks, query->marks, err);
}

bool state_query_finish(struct state_query *query, const struct match *match,
                        struct decision *decision, struct error *err)
{
    const struct tool *tool = query->tool;
    struct state_effects effects = {.owner = query->wanted.owner};
    if (!find_last_runs(query, match, &effects.last_runs, err))
        return false;
    /* A preview may need the agent's state, whose lock cannot be taken once rows are held. */
    const bool may_preview =
        decision->verdict == VERDICT_ASK && decision->has_preview && tool->stateful->is_used;
    if (!query->is_needed && !may_preview && !tool->marks.count && !tool->mailbox &&
        !effects.last_runs.count)
        return true;
    if (!query->facts) {
        query->wanted.wants_marks |= tool->mailbox && tool->mailbox->kind == MAILBOX_SEND;
        return state_query_ask(match->arena, &query->wanted, decision, err) != NULL;
    }

    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK) {
        decision->effects =
            (struct state_effects){.owner = effects.owner, .marks = query->marks_of_denial};
        return true;
    }
    effects.reservations = query->reservations;
    effects.reservation_count = query->reservation_count;
    effects.marks = query->marks;
    if (tool->mailbox && !fill_mailbox(query, match, &effects.mailbox, err))
        return false;
    decision->effects = effects;
    return true;
}
