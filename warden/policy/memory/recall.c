#include "warden/policy/memory/recall.h"

#include "warden/policy/memory/book.h"
#include "warden/policy/memory/clues.h"
#include "warden/policy/memory/post_tool.h"

#include <string.h>

#define fail_unknown(err, what) fail(err, ERR_INTERNAL, "%s could not be looked up", what)

struct memory_owner recall_owner(const struct agent *agent, const struct request *request)
{
    return (struct memory_owner){agent->name, request->session_id, request->session_is_tied};
}

void recall_start_over(struct recall *recall)
{
    recall->shares = NULL;
    recall->share_count = 0;
    recall->marks = recall->tool->marks;
    recall->marks_of_denial = (struct str_list){0};
}

bool recall_ask_total(struct arena *arena, struct memory_facts *form, struct digest key,
                      struct error *err)
{
    struct memory_total *total = ARENA_PUSH(arena, form->totals, form->total_count, err);
    if (total)
        total->key = key;
    return total != NULL;
}

bool recall_total(const struct memory_facts *facts, struct digest key, int64_t *amount,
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
static bool test_marks(struct recall *recall, struct arena *arena, const struct mark_test *test,
                       bool *holds, struct error *err)
{
    struct str_list marks = {0};
    recall->form.wants_marks = true;
    if (!recall->facts)
        return true;
    if (!recall->facts->wants_marks)
        return fail_unknown(err, "the marks");
    if (!book_live_marks(recall->tool->book, recall->facts, recall->now_ms, arena, &marks, err))
        return false;
    *holds = marks_pass(test, marks);
    return true;
}

static bool test_order(struct recall *recall, const struct match *match, const struct order *order,
                       bool *holds, struct error *err)
{
    struct digest key;
    struct memory_facts *form = &recall->form;
    if (!order_key(order, &form->owner, match->parameters, &key, err))
        return false;
    if (!recall->facts) {
        struct memory_milestone *asked =
            ARENA_PUSH(match->arena, form->milestones, form->milestone_count, err);
        if (asked)
            asked->key = key;
        return asked != NULL;
    }
    for (size_t i = 0; i < recall->facts->milestone_count; i++) {
        const struct memory_milestone *last = &recall->facts->milestones[i];
        if (strcmp(last->key.hex, key.hex) == 0) {
            *holds = order_holds(order, last, recall->now_ms);
            return true;
        }
    }
    return fail_unknown(err, "an earlier run");
}

static bool test_limit(struct recall *recall, const struct match *match, const struct rule *rule,
                       size_t calls, bool *holds, struct error *err)
{
    const struct limit *limit = rule->memory->limit;
    const struct limit_use use = {rule->id, &recall->form.owner, match->parameters, calls};
    struct memory_share *shares = NULL;
    size_t count = 0;
    if (!limit_shares(match->arena, limit, &use, &shares, &count, err))
        return false;
    *holds = !recall->facts;
    for (size_t i = 0; i < count; i++) {
        int64_t total = 0;
        if (!(recall->facts ? recall_total(recall->facts, shares[i].key, &total, err)
                            : recall_ask_total(match->arena, &recall->form, shares[i].key, err)))
            return false;
        if (total + shares[i].amount > recall->total)
            recall->total = total + shares[i].amount;
        *holds |= total + shares[i].amount > limit->max;
        struct memory_share *kept =
            ARENA_PUSH(match->arena, recall->shares, recall->share_count, err);
        if (!kept)
            return false;
        *kept = shares[i];
    }
    return true;
}

/* The limit comes last: it counts the requests of which all the rest holds. */
static bool find_miss(struct recall *recall, const struct match *match, const struct rule *rule,
                      size_t calls, struct error *err)
{
    const struct rule_memory *memory = rule->memory;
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

bool recall_match(struct recall *recall, struct match *match, const struct rule *rule,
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

struct memory_facts *recall_ask(struct arena *arena, const struct memory_facts *form,
                                struct decision *decision, struct error *err)
{
    if (decision->recall)
        return decision->recall;
    *decision = (struct decision){
        .reason = STR("The rules depend on earlier requests, which could not be looked up."),
        .retryable = true,
        .action = decision->action,
        .recall = ARENA_NEW(arena, struct memory_facts, 1, err),
    };
    if (decision->recall) {
        *decision->recall = *form;
        decision->recall->action = decision->action.digest;
    }
    return decision->recall;
}

static bool find_milestones(const struct recall *recall, const struct match *match,
                            struct str_list *out, struct error *err)
{
    const struct memory_book *book = recall->tool->book;
    for (size_t i = 0; i < book->order_count; i++) {
        struct digest key;
        if (str_equal(book->orders[i].tool, recall->tool->name) &&
            !(order_key(&book->orders[i], &recall->form.owner, match->parameters, &key, err) &&
              marks_add(match->arena, out,
                        (struct str_list){&(struct str){key.hex, sizeof key.hex - 1}, 1}, err)))
            return false;
    }
    return true;
}

static bool fill_post(const struct recall *recall, const struct match *match,
                      struct memory_post *post, struct error *err)
{
    const struct tool *tool = recall->tool;
    if (!post_tool_fill(match->arena, tool->book->rules, tool->post, match->parameters,
                        match->scope, post, err))
        return false;
    if (post->kind != POST_SEND)
        return true;
    if (!recall->facts->wants_marks)
        return fail_unknown(err, "the marks");
    return book_live_marks(tool->book, recall->facts, recall->now_ms, match->arena, &post->marks,
                           err) &&
           marks_add(match->arena, &post->marks, recall->marks, err);
}

bool recall_finish(struct recall *recall, const struct match *match, struct decision *decision,
                   struct error *err)
{
    const struct tool *tool = recall->tool;
    struct memory_effects effects = {.owner = recall->form.owner};
    const bool wants_clues =
        decision->verdict == VERDICT_ASK && str_list_has(tool->book->marks, STR(MARK_UNTRUSTED));
    if ((wants_clues && !clues_find(match->arena, match->parameters, decision, err)) ||
        !find_milestones(recall, match, &effects.milestones, err))
        return false;
    /* A preview may need the agent's memory, whose lock cannot be taken once rows are held. */
    const bool may_preview =
        decision->verdict == VERDICT_ASK && decision->has_preview && tool->book->is_used;
    if (!recall->is_needed && !may_preview && !tool->marks.count && !tool->post &&
        !effects.milestones.count)
        return true;
    if (!recall->facts) {
        recall->form.wants_marks |= tool->post && tool->post->kind == POST_SEND;
        return recall_ask(match->arena, &recall->form, decision, err) != NULL;
    }

    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK) {
        decision->effects =
            (struct memory_effects){.owner = effects.owner, .marks = recall->marks_of_denial};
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
