#include "warden/policy/rule.h"

#include "common/clock.h"
#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/run/run.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/tool.h"
#include "warden/policy/yaml_member.h"

#define RULE_KEYS                                                                        \
    "id tool then mode agent when unless hours outside_hours reason alert approval "     \
    "examples contained writes_directly caller_runs in_cell runs_in_cell changes files " \
    "uncovered " RULE_STATE_TERMS_KEYS

enum { ID_MAX_BYTES = 128, GROUP_MAX_BYTES = 64, APPROVERS_MAX = 100 };

static bool load_schedule(struct arena *arena, const struct node *node, struct schedule *out,
                          struct error *err)
{
    ONE_OR_EACH (item, node) {
        struct hours *window = ARENA_PUSH(arena, out->windows, out->count, err);
        if (!window || !node_expect(item, NODE_SCALAR, err))
            return false;
        if (!hours_parse(arena, item->text, window, err))
            return node_blame(item, err);
    }
    return !node || out->count > 0 ||
           node_fail(node, err, "the list is empty; give hours, or remove it");
}

static bool load_hours(struct arena *arena, const struct node *map, struct rule *rule,
                       struct error *err)
{
    const struct node *outside = node_get(map, "outside_hours");
    if (!load_schedule(arena, node_get(map, "hours"), &rule->hours, err) ||
        !load_schedule(arena, outside, &rule->outside_hours, err))
        return false;
    for (size_t i = 0; i < rule->outside_hours.count; i++)
        if (hours_are_all(&rule->outside_hours.windows[i]))
            return node_fail(outside, err, "no time is outside these hours; narrow them");
    return true;
}

static bool load_grant(const struct node *map, struct grant_terms *out, struct error *err)
{
    const struct node *span = NULL;
    return !map ||
           (node_expect_keys(map, "for uses", err) && node_require(map, "for", &span, err) &&
            node_duration(span, &out->span_ms, err) &&
            node_int(node_get(map, "uses"), 1, INT32_MAX, &out->uses, err));
}

bool rules_is_group_name(struct str name)
{
    return str_is_name(name, "_.-", GROUP_MAX_BYTES);
}

bool rule_load_group(const struct node *node, struct str *out, struct error *err)
{
    if (node && !rules_is_group_name(node->text))
        return node_fail(node, err, "expected one group, named by 1 to %d of A-Za-z0-9_.-",
                         GROUP_MAX_BYTES);
    return node_text(node, out, err);
}

static bool load_signin_age(const struct node *map, struct approval_need *need, struct error *err)
{
    const struct node *node = node_get(map, "signed_in_within");
    if (!node)
        return true;
    if (node_get(map, "grant"))
        return node_fail(node->key, err,
                         "a grant approves while nobody is signed in; remove one of the two");
    if (node_get(map, "web_only") && !need->web_only)
        return node_fail(node->key, err,
                         "people sign in only on the web page; remove \"web_only\"");
    need->web_only = true;
    return node_duration(node, &need->signed_in_within_ms, err);
}

static bool load_approval(const struct node *map, struct rule *rule, struct error *err)
{
    struct approval_need *need = &rule->need;
    *need = (struct approval_need){rule->id, rule->reason, .count = 1, .wait_ms = HOUR_MS};
    if (!map)
        return true;
    if (rule->then != THEN_ASK)
        return node_fail(map->key, err,
                         "nobody is asked by this rule; write then: ask, or remove "
                         "\"approval\"");
    if (!node_expect_keys(map, "group count wait web_only signed_in_within exclude_owner grant",
                          err))
        return false;
    return rule_load_group(node_get(map, "group"), &need->group, err) &&
           node_int(node_get(map, "count"), 1, APPROVERS_MAX, &need->count, err) &&
           node_duration(node_get(map, "wait"), &need->wait_ms, err) &&
           node_bool(node_get(map, "web_only"), &need->web_only, err) &&
           load_signin_age(map, need, err) &&
           node_bool(node_get(map, "exclude_owner"), &rule->excludes_owner, err) &&
           load_grant(node_get(map, "grant"), &need->grant, err);
}

static bool load_reason(struct arena *arena, const struct node *node, struct rule *rule,
                        struct error *err)
{
    static const char *const phrases[] = {
        [THEN_DENY] = "forbids this",
        [THEN_ASK] = "needs a person to approve this",
        [THEN_ALLOW] = "allows this",
    };
    struct str given = {0};
    if (!node_text(node, &given, err))
        return false;
    if (str_trim(given).len > 0)
        return arena_copy(arena, str_trim(given), &rule->reason, err);
    return arena_printf(arena, &rule->reason, err, "The rule \"%.*s\" %s.", STR_ARG(rule->id),
                        phrases[rule->then]);
}

static bool load_uncovered(const struct node *map, struct rule *rule, struct error *err)
{
    const struct node *node = node_get(map, "uncovered");
    if (!node_bool(node, &rule->only_uncovered, err))
        return false;
    if (rule->only_uncovered && rule->then != THEN_ASK)
        return node_fail(node->key, err, "\"uncovered\" is for a rule that asks");
    return !rule->only_uncovered ||
           member_refuse(map, RULE_STATE_TERMS_KEYS " changes",
                         "cannot stand in a rule with \"uncovered\"; make it a rule of its own",
                         err);
}

bool rule_load(struct arena *arena, const struct node *map, struct rule *out, struct error *err)
{
    static const enum then thens[] = {THEN_ALLOW, THEN_ASK, THEN_DENY};
    const struct node *id = NULL, *then = NULL;
    int choice = 0, mode = 0;
    if (!node_expect_keys(map, RULE_KEYS, err) || !node_require(map, "id", &id, err) ||
        !node_require(map, "then", &then, err) ||
        !node_choice(then, "verdict", "allow ask deny", &choice, err) ||
        !node_choice(node_get(map, "mode"), "mode", "enforce watch", &mode, err))
        return false;
    if (!str_is_name(id->text, "_.:/-", ID_MAX_BYTES))
        return node_fail(id, err, "an id is 1 to %d of A-Za-z0-9_.:/-", ID_MAX_BYTES);
    *out = (struct rule){.id = id->text, .node = map, .then = thens[choice], .is_watched = mode};
    return node_texts(arena, node_get(map, "agent"), &out->agents, err) &&
           node_bool(node_get(map, "alert"), &out->alert, err) && load_uncovered(map, out, err) &&
           load_reason(arena, node_get(map, "reason"), out, err) &&
           load_hours(arena, map, out, err) && load_approval(node_get(map, "approval"), out, err);
}

static bool load_clause(const struct condition_site *site, const struct parameter *parameters,
                        const struct node *map, struct clause *out, struct error *err)
{
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, err))
        return false;
    if (site->in_unless && map->count == 0)
        return node_fail(map, err,
                         "an empty \"unless\" always holds, so the rule would never "
                         "fire; remove it");
    out->node = map;
    out->conditions = ARENA_NEW(site->arena, const struct condition *, map->count, err);
    if (!out->conditions)
        return false;
    NODE_EACH (node, map) {
        const struct parameter *declared = parameter_field(parameters, node->key->text);
        if (!declared && str_is(node->key->text, "all_parameters"))
            declared = parameters;
        if (!declared)
            return node_fail_unknown(node->key, "parameter", parameters->field_names, err);
        if (!condition_load(site, declared, node, &out->conditions[out->count++], err))
            return false;
    }
    return true;
}

static bool load_exceptions(const struct condition_site *site, const struct parameter *parameters,
                            const struct node *node, struct rule *rule, struct error *err)
{
    if (!node)
        return true;
    rule->unless_count = node->kind == NODE_LIST ? node->count : 1;
    if (rule->unless_count == 0 || rule->unless_count > RULE_EXCEPTIONS_MAX)
        return node_fail(node, err, "a list of exceptions has 1 to %d items", RULE_EXCEPTIONS_MAX);
    rule->unless = ARENA_NEW(site->arena, struct clause, rule->unless_count, err);
    struct clause *clause = rule->unless;
    ONE_OR_EACH (map, node)
        if (!clause || !load_clause(site, parameters, map, clause++, err))
            return false;
    return true;
}

static bool names_command(const struct clause *clauses, size_t count)
{
    for (const struct clause *clause = clauses; count-- > 0; clause++)
        for (size_t i = 0; i < clause->count; i++)
            if (clause->conditions[i]->declared->type == &type_command)
                return true;
    return false;
}

const char *const rule_blocker_keys[9] = {
    "agent",       "hours",   "outside_hours", "contained", "writes_directly",
    "caller_runs", "in_cell", "runs_in_cell",  "changes",
};

unsigned rule_traits(const struct tool *tool, const struct caller *caller)
{
    const bool caller_runs = !tool->run && !tool->mailbox;
    return (tool->is_contained ? BLOCKED_BY_CONTAINED : 0) |
           (tool->writes_directly ? BLOCKED_BY_WRITES_DIRECTLY : 0) |
           (caller_runs ? BLOCKED_BY_CALLER_RUNS : 0) |
           (caller_runs && caller->in_cell ? BLOCKED_BY_RUNS_IN_CELL : 0) |
           (caller->in_cell ? BLOCKED_BY_IN_CELL : 0) |
           (caller->runs && !tool->applies ? 0 : BLOCKED_BY_CHANGES);
}

static bool load_traits(const struct node *map, const struct tool *tool, struct rule *rule,
                        struct error *err)
{
    unsigned named = node_get(map, "changes") ? BLOCKED_BY_CHANGES : 0, wanted = named;
    for (unsigned bit = BLOCKED_BY_CONTAINED; bit < BLOCKED_BY_CHANGES; bit <<= 1) {
        const struct node *node = node_get(map, rule_blocker_keys[__builtin_ctz(bit)]);
        bool truth = false;
        if (!node_bool(node, &truth, err))
            return false;
        named |= node ? bit : 0;
        wanted |= truth ? bit : 0;
    }
    rule->named_traits = (unsigned short)named;
    rule->wanted_traits = (unsigned short)wanted;
    const unsigned plain = rule_traits(
        tool, &(struct caller){.in_cell = wanted & (BLOCKED_BY_IN_CELL | BLOCKED_BY_RUNS_IN_CELL)});
    rule->tool_blockers = (unsigned short)((plain ^ wanted) & named);

    const bool is_confined = (wanted & (BLOCKED_BY_CONTAINED | BLOCKED_BY_RUNS_IN_CELL)) ||
                             ((wanted & BLOCKED_BY_IN_CELL) && (wanted & BLOCKED_BY_CALLER_RUNS));
    rule->covers_all = is_confined && rule->then == THEN_ALLOW && !names_command(&rule->when, 1) &&
                       !names_command(rule->unless, rule->unless_count);
    return true;
}

static bool load_changes(struct arena *arena, const struct node *map, const struct tool *tool,
                         struct rule *rule, struct error *err)
{
    if (map && run_sql(tool->run))
        return changes_condition_load_rows(arena, map, rule->then, &rule->changes, err);
    if (map && !tool->has_layer && run_changes_action(tool->run).len == 0)
        return node_fail(map->key, err,
                         "the tool has no staged mount and no workspace, so it sees no changes; "
                         "give it one, or remove \"changes\"");
    return !map || changes_condition_load(arena, map, rule->then, &rule->changes, err);
}

bool rule_load_clauses(struct arena *arena, const struct node *map, const struct tool *tool,
                       struct rule *rule, struct error *err)
{
    const struct parameter *parameters = &tool->parameters;
    struct condition_site site = {
        .arena = arena,
        .then = rule->then,
        .ports = rule->then == THEN_ALLOW ? &rule->ports : NULL,
        .run = tool->run,
        .checks_code = &rule->checks_code,
        .sources = &rule->sources,
        .source_names = names_list(tool->stateful->source_names),
    };
    if (!load_clause(&site, parameters, node_get(map, "when"), &rule->when, err))
        return false;
    site.in_unless = site.negated = true;
    return load_exceptions(&site, parameters, node_get(map, "unless"), rule, err) &&
           load_traits(map, tool, rule, err) &&
           load_changes(arena, node_get(map, "changes"), tool, rule, err);
}

static bool is_during(const struct schedule *schedule, int64_t now_ms)
{
    for (size_t i = 0; i < schedule->count; i++)
        if (hours_include(&schedule->windows[i], now_ms))
            return true;
    return false;
}

unsigned rule_blockers(const struct rule *rule, struct str agent, unsigned traits, int64_t now_ms)
{
    unsigned blockers = is_during(&rule->outside_hours, now_ms) ? BLOCKED_BY_OUTSIDE_HOURS : 0;
    if (rule->agents.count > 0 && !str_list_has(rule->agents, agent))
        blockers |= BLOCKED_BY_AGENT;
    if (rule->hours.count > 0 && !is_during(&rule->hours, now_ms))
        blockers |= BLOCKED_BY_HOURS;
    return blockers | ((traits ^ rule->wanted_traits) & rule->named_traits);
}
