#include "warden/policy/cases.h"

#include "common/clock.h"
#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/literal.h"
#include "warden/policy/yaml_member.h"

#define SHARED_KEYS "agent tool session now outcome caller_runs workdir cwd in_cell task"
#define CASE_KEYS \
    SHARED_KEYS " name times parameters request output changes expect rule reason alerts watch"

enum { TIMES_MAX = 100000 };

struct loader {
    struct arena *arena;
    const struct rules *rules;
    const struct node *root;
    int64_t now_ms; /* of the case before */
    struct error *err;
};

/* The case's own, or else the file's. */
static const struct node *setting(const struct loader *l, const struct node *map, const char *key)
{
    const struct node *own = node_get(map, key);
    return own ? own : node_get(l->root, key);
}

static bool load_agent(const struct loader *l, struct rule_case *c)
{
    const struct node *name = setting(l, c->node, "agent");
    if (!name && rules_agent_count(l->rules) != 1)
        return node_fail(c->node, l->err, "name the agent that asks, here or at the file's top");
    c->agent = name ? rules_agent(l->rules, name->text) : rules_agent_at(l->rules, 0);
    return c->agent || node_fail_unknown(name, "agent", rules_agent_names(l->rules), l->err);
}

static bool read_time(const struct node *node, int64_t *ms, struct error *err)
{
    return !node || clock_parse(node->text, ms, err) || node_blame(node, err);
}

static bool load_outcome(const struct loader *l, struct rule_case *c)
{
    static const enum run_outcome outcomes[] = {RUN_SUCCEEDED, RUN_FAILED, RUN_NOT_DONE};
    int choice = -1;
    if (!node_choice(setting(l, c->node, "outcome"), "outcome", "succeeded failed rejected",
                     &choice, l->err))
        return false;
    c->if_asked = choice < 0 ? RUN_WAITS : outcomes[choice];
    c->if_allowed = c->if_asked == RUN_FAILED ? RUN_FAILED : RUN_SUCCEEDED;
    return true;
}

static bool load_raw(const struct loader *l, const struct node *raw, struct rule_case *c)
{
    const struct node *part =
        member_among(c->node, "tool parameters session caller_runs workdir cwd");
    if (part)
        return node_fail(part->key, l->err, "\"request\" is the whole request; remove this");
    struct error why;
    return node_expect(raw, NODE_SCALAR, l->err) &&
           (request_parse(l->arena, raw->text, &c->request, &why) ||
            arena_copy(l->arena, str_from(why.text), &c->malformed, l->err));
}

static bool load_caller(const struct loader *l, struct rule_case *c)
{
    struct caller *caller = &c->request.caller;
    struct str workdir = {0}, cwd = {0};
    if (!node_bool(setting(l, c->node, "caller_runs"), &caller->runs, l->err) ||
        !node_text(setting(l, c->node, "workdir"), &workdir, l->err) ||
        !node_text(setting(l, c->node, "cwd"), &cwd, l->err))
        return false;
    return !caller->runs || caller_set_folders(l->arena, workdir, cwd, caller, l->err) ||
           node_blame(c->node, l->err);
}

static bool load_request(const struct loader *l, struct rule_case *c)
{
    static const struct node none = {.kind = NODE_MAP};
    const struct node *raw = node_get(c->node, "request"), *name = setting(l, c->node, "tool"),
                      *session = setting(l, c->node, "session"),
                      *given = node_get(c->node, "parameters");
    if (raw)
        return load_raw(l, raw, c);
    if (!name)
        return node_fail(c->node, l->err, "name the tool, here or at the file's top");
    if (session && !request_is_session(session->text))
        return node_fail(session, l->err, "a session is 1 to 64 of A-Za-z0-9_-");
    /* A misspelt tool is `invalid` too, but a case that wants that says so. */
    const struct tool *tool = rules_tool(l->rules, name->text);
    if (!tool && c->verdict != VERDICT_INVALID)
        return rules_require_tool(l->rules, name, l->err) != NULL;
    c->request.tool_name = name->text;
    c->request.session_id = session ? session->text : STR("");
    if (!load_caller(l, c))
        return false;
    const struct scope scope = scope_of(c->agent->name, &c->request);
    struct value_reading reading = {.arena = l->arena, .scope = &scope};
    struct json *parameters = ARENA_NEW(l->arena, struct json, 1, l->err);
    c->request.parameters = parameters;
    return parameters && (!given || node_expect(given, NODE_MAP, l->err)) &&
           (literal_to_json(&reading, tool ? &tool->parameters : NULL, given ? given : &none,
                            parameters, l->err) ||
            node_fail(c->node, l->err, "a path %s", l->err->text));
}

static bool load_output(const struct loader *l, struct rule_case *c)
{
    const struct node *given = node_get(c->node, "output");
    struct value_reading reading = {.arena = l->arena, .scope = &scope_example};
    struct json *output = given ? ARENA_NEW(l->arena, struct json, 1, l->err) : NULL;
    c->request.output = output ?: c->request.output;
    return !given || (output && literal_to_json(&reading, NULL, given, output, l->err));
}

static bool load_verdict(const struct node *node, enum verdict *out, struct error *err)
{
    static const enum verdict verdicts[] = {VERDICT_ALLOW, VERDICT_ASK, VERDICT_DENY,
                                            VERDICT_INVALID};
    int choice = 0;
    if (!node_choice(node, "verdict", "allow ask deny invalid", &choice, err))
        return false;
    *out = verdicts[choice];
    return true;
}

static bool load_case(struct loader *l, const struct node *map, struct rule_case *c)
{
    const struct node *expect = NULL;
    struct str text;
    struct str_list texts;
    enum verdict watched;
    c->node = map;
    c->times = 1;
    return node_expect_keys(map, CASE_KEYS, l->err) &&
           node_require(map, "expect", &expect, l->err) &&
           load_verdict(expect, &c->verdict, l->err) &&
           load_verdict(node_get(map, "watch"), &watched, l->err) &&
           node_int(node_get(map, "times"), 1, TIMES_MAX, &c->times, l->err) &&
           node_text(node_get(map, "name"), &c->name, l->err) &&
           node_text(node_get(map, "rule"), &text, l->err) &&
           node_text(node_get(map, "reason"), &text, l->err) &&
           node_texts(l->arena, node_get(map, "alerts"), &texts, l->err) && load_agent(l, c) &&
           read_time(node_get(map, "now"), &l->now_ms, l->err) && load_outcome(l, c) &&
           changes_from_yaml(l->arena, node_get(map, "changes"), &c->changes, l->err) &&
           load_request(l, c) && load_output(l, c) &&
           node_text(setting(l, map, "task"), &c->task, l->err) &&
           node_bool(setting(l, map, "in_cell"), &c->request.caller.in_cell, l->err);
}

bool cases_load(struct arena *arena, const struct rules *rules, const struct node *root,
                int64_t now_ms, struct rule_cases *out, struct error *err)
{
    struct loader l = {arena, rules, root, now_ms, err};
    const struct node *list = NULL;
    if (!node_expect_keys(root, SHARED_KEYS " cases", err) ||
        !node_require(root, "cases", &list, err) || !node_expect(list, NODE_LIST, err) ||
        !read_time(node_get(root, "now"), &l.now_ms, err))
        return false;
    if (list->count == 0)
        return node_fail(list, err, "the list is empty; give a case");
    *out = (struct rule_cases){.items = ARENA_NEW(arena, struct rule_case, list->count, err)};
    NODE_EACH (map, list) {
        if (!out->items || !load_case(&l, map, &out->items[out->count]))
            return false;
        out->items[out->count++].now_ms = l.now_ms;
    }
    return true;
}

static bool compare_rule(const struct node *wanted, struct str rule, struct error *err)
{
    if (!wanted)
        return true;
    const bool wants_none = !wanted->quoted && str_is_among(wanted->text, "null ~");
    return str_equal(wants_none ? STR("") : wanted->text, rule) ||
           node_fail(wanted, err, "expected %s to decide",
                     wants_none ? "no rule" : wanted->text.ptr);
}

static bool compare_alerts(const struct node *wanted, struct str_list alerts, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    struct str_list ids = alerts;
    if (!node_texts(&arena, wanted, &ids, err))
        return false;
    for (size_t i = 0; i < ids.count; i++)
        if (!str_list_has(alerts, ids.items[i]))
            return node_fail(wanted, err, "expected an alert of %.*s", STR_ARG(ids.items[i]));
    for (size_t i = 0; i < alerts.count; i++)
        if (!str_list_has(ids, alerts.items[i]))
            return node_fail(wanted, err, "expected no alert of %.*s", STR_ARG(alerts.items[i]));
    return true;
}

static bool compare_watch(const struct node *wanted, const struct decision *decision,
                          struct error *err)
{
    const struct watch_report *watch = &decision->watch;
    const char *would = !watch->rules.count ? verdict_name(decision->verdict)
                        : watch->is_known   ? verdict_name(watch->verdict)
                                            : "no verdict";
    return !wanted || str_is(wanted->text, would) ||
           node_fail(wanted, err, "expected %s with the watched rules, got %s", wanted->text.ptr,
                     would);
}

bool cases_compare(const struct rule_case *c, const struct decision *decision, struct error *err)
{
    const struct node *reason = node_get(c->node, "reason");
    if (decision->changes_trial)
        return node_fail(c->node, err,
                         "the verdict depends on the staged changes; give some, as in changes: "
                         "{modified: [/work/a.c]}");
    if (decision->verdict != c->verdict)
        return node_fail(node_get(c->node, "expect"), err, "expected %s, got %s",
                         verdict_name(c->verdict), verdict_name(decision->verdict));
    if (reason && str_find(decision->reason, reason->text) == decision->reason.len)
        return node_fail(reason, err, "expected \"%s\" in the reason", reason->text.ptr);
    return compare_rule(node_get(c->node, "rule"), decision->rule, err) &&
           compare_alerts(node_get(c->node, "alerts"), decision->alerts, err) &&
           compare_watch(node_get(c->node, "watch"), decision, err);
}
