#include "warden/policy/watch_mode.h"

#include "warden/policy/decide.h"
#include "warden/policy/explain/trace.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/yaml_member.h"

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static const struct node *find_code_condition(const struct node *condition)
{
    if (!condition)
        return NULL;
    const struct node *found = member_among(condition, CODE_CONDITION_KEYS);
    ONE_OR_EACH (negated, node_get(condition, "not"))
        found = found ?: find_code_condition(negated);
    return found;
}

/* A check of the code takes a sandbox, and a request that cannot get one is denied. */
static bool refuse_code_check(const struct tool *tool, const struct node *clause, struct error *err)
{
    NODE_EACH (condition, clause) {
        const struct parameter *declared = parameter_field(&tool->parameters, condition->key->text);
        const bool is_text = declared && declared->type == &type_string;
        const struct node *test = is_text ? find_code_condition(condition) : NULL;
        if (test)
            return node_fail(test->key, err,
                             "a watched rule cannot name \"%s\", since the check of the code would "
                             "hold requests up; try it with `warden rules test`",
                             test->key->text.ptr);
    }
    return true;
}

static bool refuse_code_checks(const struct tool *tool, const struct rule *rule, struct error *err)
{
    for (size_t i = 0; i < rule->unless_count; i++)
        if (!refuse_code_check(tool, rule->unless[i].node, err))
            return false;
    return refuse_code_check(tool, rule->when.node, err);
}

bool watch_set_apart(struct arena *arena, struct tool *tool, struct error *err)
{
    struct rule *live = NULL;
    size_t count = 0;
    for (size_t i = 0; i < tool->rule_count; i++)
        count += !tool->rules[i].is_watched;
    if (count == tool->rule_count)
        return true;
    struct tool *twin = ARENA_NEW(arena, struct tool, 1, err);
    if (!twin || !(live = ARENA_NEW(arena, struct rule, count, err)))
        return false;
    *twin = *tool;
    tool->watching = twin;
    tool->rules = live;
    tool->rule_count = count;
    for (const struct rule *rule = twin->rules; rule < twin->rules + twin->rule_count; rule++) {
        if (!rule->is_watched)
            *live++ = *rule;
        else if (!refuse_code_checks(tool, rule, err))
            return false;
    }
    return true;
}

static void pass_on(struct trace *trace, const struct trace_rule *entry)
{
    struct error err;
    if (ARENA_PUSH(trace->arena, trace->rules, trace->rule_count, &err))
        trace->rules[trace->rule_count - 1] = *entry;
    else
        trace->is_cut = true;
}

static bool goes_on(const struct decision *decision)
{
    return decision->verdict == VERDICT_ALLOW || decision->verdict == VERDICT_ASK;
}

void watch_judge(const struct agent *agent, const struct tool *tool, const struct request *request,
                 const struct evidence *evidence, int64_t now_ms, struct arena *arena,
                 struct decision *decision)
{
    if (decision->action.json.len == 0 || decision_needs_trial(decision))
        return;
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    struct trace trace = evidence->trace ? *evidence->trace : (struct trace){.arena = &scratch};
    struct evidence own = *evidence;
    own.trace = &trace;
    trace_restart(&trace);
    const struct decision would = decide_for_tool(agent, tool->watching, request, &own, now_ms,
                                                  tool->stateful->is_used ? arena : &scratch);
    /* A watched limit has to be counted, or it would never fire. What `would` asks and holds
     * includes what the live rules do. */
    if (would.lookup || decision->lookup) {
        if (would.lookup)
            *decision = would;
        return;
    }
    if (goes_on(decision) && goes_on(&would)) {
        decision->effects.reservations = would.effects.reservations;
        decision->effects.reservation_count = would.effects.reservation_count;
    }

    struct str *ids = NULL;
    size_t count = 0;
    for (const struct trace_rule *e = trace.rules; e && e < trace.rules + trace.rule_count; e++) {
        struct error ignored;
        if (!e->rule->is_watched)
            continue;
        if (evidence->trace)
            pass_on(evidence->trace, e);
        if (e->outcome != TRACE_MISSED && ARENA_PUSH(arena, ids, count, &ignored))
            ids[count - 1] = e->rule->id;
    }
    decision->watch = (struct watch_report){
        {ids, count}, !decision_needs_trial(&would), would.verdict, would.rule};
}

void watch_put(struct buf *out, const struct watch_report *report)
{
    if (report->rules.count == 0)
        return;
    json_open(out, "watch", '{');
    json_put_strings(out, "rules", report->rules);
    if (report->is_known) {
        json_put_text(out, "verdict", verdict_name(report->verdict));
        json_put_optional(out, "rule", report->rule);
    }
    json_close(out, '}');
}
