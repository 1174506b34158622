#include "warden/authoring/rule_stats.h"

#include "warden/authoring/simulation.h"
#include "warden/policy/explain/trace.h"
#include "warden/policy/scope.h"
#include "warden/policy/stateful/config.h"

struct collector {
    struct arena *arena;
    struct simulation simulation;
    struct rule_stats *stats;
    bool **fired; /* for each tool, for each of its rules */
};

static void collector_end(struct collector *s)
{
    simulation_end(&s->simulation);
}

size_t rule_stats_tool_index(const struct rules *rules, const struct past_request *past)
{
    const struct tool *tool = rules_tool(rules, past->request.tool_name);
    return tool ? (size_t)(tool - rules_tool_at(rules, 0)) : rules_tool_count(rules);
}

static const struct rule *find_rule(const struct tool *tool, struct str id)
{
    for (size_t i = 0; i < tool->rule_count; i++)
        if (str_equal(tool->rules[i].id, id))
            return &tool->rules[i];
    return NULL;
}

static bool looks_only_at_parameters(const struct rule *rule, bool or_marks)
{
    return rule && (!rule->state || (or_marks && !rule->state->limit && !rule->state->sequence)) &&
           rule->hours.count == 0 && rule->outside_hours.count == 0;
}

static bool asks_for_parameters(const struct tool *tool, const struct decision *decision,
                                bool or_marks)
{
    for (size_t i = 0; i < decision->need_count; i++)
        if (!looks_only_at_parameters(find_rule(tool, decision->needs[i].rule), or_marks))
            return false;
    return true;
}

/* `count` is that of the prompts so far. */
static bool note_rules(const struct collector *s, const struct tool *tool,
                       const struct past_request *past, const struct decision *decision,
                       struct rule_stats_prompt **prompts, size_t count, struct error *err)
{
    struct rule_stats_prompt *prompt = ARENA_PUSH(s->arena, *prompts, count, err);
    if (!prompt ||
        !(prompt->rules = ARENA_NEW(s->arena, const struct rule *, decision->need_count, err)))
        return false;
    prompt->agent = rules_agent(s->simulation.rules, past->agent)->name;
    for (size_t i = 0; i < decision->need_count; i++)
        prompt->rules[prompt->rule_count++] = find_rule(tool, decision->needs[i].rule);
    return true;
}

/* Unless its task names none of its values. */
static bool add_pattern(const struct collector *s, const struct tool *tool,
                        const struct past_request *past, const struct decision *decision,
                        struct task_patterns *patterns, struct error *err)
{
    const struct scope scope = scope_of(past->agent, &past->request);
    struct task_pattern pattern;
    if (!task_pattern_find(tool, &scope, decision->action.parameters, past->task, &pattern, err))
        return false;
    if (!pattern.vouched || patterns->count == RULE_STATS_SAMPLES_MAX)
        return true;
    if (!ARENA_PUSH(s->arena, patterns->items, patterns->count, err))
        return false;
    patterns->items[patterns->count - 1] = pattern;
    return true;
}

static bool add_sample(struct arena *arena, const struct tool *tool,
                       const struct past_request *past, const struct decision *decision,
                       struct samples *samples, struct error *err)
{
    struct sample *sample = ARENA_PUSH(arena, samples->items, samples->count, err);
    struct value *value = ARENA_NEW(arena, struct value, 1, err);
    const struct json *json = NULL;
    if (!sample || !value || !arena_copy(arena, past->request.session_id, &sample->session, err) ||
        !json_parse(arena, decision->action.parameters, JSON_MESSAGE_DEPTH, &json, err))
        return false;
    const struct scope scope = {.agent = past->agent, .session = sample->session};
    struct value_reading reading = {.arena = arena, .scope = &scope};
    value->declared = &tool->parameters;
    sample->value = value;
    return value_read(&reading, json, value, err);
}

static bool note_code(struct tool_stats *use, const struct action *action, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *json = NULL;
    if (!json_parse(&scratch, action->json, JSON_MESSAGE_DEPTH, &json, err))
        return false;
    use->runs_code = str_is(json_get_string(json_get(json, "run"), "kind"), "code");
    return true;
}

static bool add_prompt(struct collector *s, struct tool_stats *use, const struct past_request *past,
                       const struct decision *decision, struct error *err)
{
    /* People approved the changes that they saw, of which the parameters say nothing. */
    if (use->tool->has_layer && !use->tool->is_contained)
        return true;
    const size_t named = use->named.count;
    if ((use->samples.count + named == 0 && !note_code(use, &decision->action, err)) ||
        (!use->runs_code && asks_for_parameters(use->tool, decision, true) &&
         !add_pattern(s, use->tool, past, decision, &use->named, err)) ||
        (use->named.count > named &&
         !note_rules(s, use->tool, past, decision, &use->named_prompts, named, err)))
        return false;
    /* A rule that was proposed from sensitive values would show them. */
    if (use->samples.count == RULE_STATS_SAMPLES_MAX || past->sensitive.len ||
        use->tool->parameters.holds_sensitive || !asks_for_parameters(use->tool, decision, false))
        return true;
    return note_rules(s, use->tool, past, decision, &use->prompts, use->samples.count, err) &&
           add_sample(s->arena, use->tool, past, decision, &use->samples, err);
}

static bool take_evidence(struct collector *s, struct tool_stats *use,
                          const struct past_request *past, const struct decision *decision,
                          struct error *err)
{
    const bool asks = decision->verdict == VERDICT_ASK;
    const bool was_rejected = past->has_status && past->status == STATUS_REJECTED;
    s->stats->asked += asks;
    use->asked += asks;
    use->approved += asks && past->was_approved;
    use->rejected += asks && was_rejected;
    if (asks && past->was_approved)
        return add_prompt(s, use, past, decision, err);

    const bool is_uncovered = decision->verdict == VERDICT_DENY && decision->rule.len == 0 &&
                              decision->action.json.len > 0 && !decision->changes_trial;
    const bool bars = (asks && request_log_was_refused(past)) ||
                      (was_rejected && decision->action.json.len > 0) ||
                      (is_uncovered && use->uncovered_count++ < RULE_STATS_SAMPLES_MAX);
    return !bars || (add_sample(s->arena, use->tool, past, decision, &use->barred, err) &&
                     add_pattern(s, use->tool, past, decision, &use->named_barred, err));
}

static bool visit(const struct past_request *past, struct arena *arena, void *context,
                  struct error *err)
{
    struct collector *s = context;
    struct trace trace = {.arena = arena};
    struct decision decision;
    if (!simulation_next(&s->simulation, past, (struct evidence){.trace = &trace}, arena, &decision,
                         err))
        return false;
    const size_t index = rule_stats_tool_index(s->simulation.rules, past);
    if (index == rules_tool_count(s->simulation.rules))
        return true;
    struct tool_stats *use = &s->stats->tools[index];
    for (size_t i = 0; i < trace.rule_count; i++) {
        const struct rule *rule = find_rule(use->tool, trace.rules[i].rule->id);
        if (rule && trace.rules[i].outcome != TRACE_MISSED)
            s->fired[index][rule - use->tool->rules] = true;
    }
    return take_evidence(s, use, past, &decision, err) ||
           fail_context(err, "keeping %.*s to learn from (--since would give fewer)",
                        STR_ARG(past->id));
}

static bool never_fired(const struct collector *s, struct str id)
{
    bool is_live = false;
    for (size_t i = 0; i < rules_tool_count(s->simulation.rules); i++) {
        const struct tool *tool = s->stats->tools[i].tool;
        const struct rule *rule = find_rule(tool, id);
        if (rule && s->fired[i][rule - tool->rules])
            return false;
        is_live = is_live || rule;
    }
    return is_live;
}

static bool list_never_fired(const struct collector *s, struct error *err)
{
    const struct node *list = node_get(rules_tree(s->simulation.rules), "rules");
    struct str *ids = ARENA_NEW(s->arena, struct str, list ? list->count : 0, err);
    if (!ids)
        return false;
    s->stats->never_fired.items = ids;
    NODE_EACH (rule, list)
        if (never_fired(s, node_get(rule, "id")->text))
            ids[s->stats->never_fired.count++] = node_get(rule, "id")->text;
    return true;
}

bool rule_stats_take(struct arena *arena, const struct rules *rules, struct request_log *log,
                     struct rule_stats *out, struct error *err)
{
    const size_t count = rules_tool_count(rules);
    *out = (struct rule_stats){.tools = ARENA_NEW(arena, struct tool_stats, count, err)};
    CLEANUP(collector_end)
    struct collector s = {arena, {.rules = rules}, out, ARENA_NEW(arena, bool *, count, err)};
    if (!out->tools || !s.fired)
        return false;
    for (size_t i = 0; i < count; i++) {
        out->tools[i].tool = rules_tool_at(rules, i);
        if (!(s.fired[i] = ARENA_NEW(arena, bool, out->tools[i].tool->rule_count, err)))
            return false;
    }
    return request_log_each(log, "reading", visit, &s, err) && list_never_fired(&s, err);
}
