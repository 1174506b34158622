/* Rules that let SQL destroy data, with nobody asked and nothing to bound it. */
#include "warden/policy/run/sql.h"
#include "warden/policy/decide.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/run/run.h"

static const struct probe {
    const char *before, *after; /* the table's name */
    const char *harm;
} probes[] = {
    {"drop table ", "", "drop a table unasked; write then: ask"},
    {"truncate ", "", "empty a table unasked; write then: ask"},
    {"delete from ", " where a = 1",
     "delete any number of rows unasked; bound it, as in changes: {rows: {max: 10}}"},
    {"update ", " set a = 1 where a = 2",
     "update any number of rows unasked; bound it, as in changes: {rows: {max: 10}}"},
};

/* One that the rule may allow to be written. */
static struct str table_of(const struct rule *rule, const struct parameter *parameter)
{
    const struct node *when = node_get(rule->when.node, parameter->name.ptr);
    const struct node *writes = node_get(when, "writes");
    return writes ? (node_first(writes) ?: writes)->text : STR("t");
}

static bool try_probe(struct lint *lint, const struct tool *tool, const struct agent *agent,
                      const struct rule *rule, const struct probe *probe, bool *allows,
                      struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct parameter *parameter = run_sql(tool->run)->parameter;
    struct sql_name table = {STR("public"), table_of(rule, parameter)};
    if (str_has(table.name, '.'))
        str_cut(table.name, '.', &table.schema, &table.name);
    struct json statement = {.type = JSON_STRING, .key = parameter->name};
    if (!arena_printf(&arena, &statement.text, err, "%s\"%.*s\".\"%.*s\"%s", probe->before,
                      STR_ARG(table.schema), STR_ARG(table.name), probe->after))
        return false;
    const struct request request = {
        tool->name, &(struct json){.type = JSON_OBJECT, .count = 1, .first = &statement},
        .session_id = scope_example.session};
    const struct decision decision =
        decide_for_tool(agent, tool, &request, &(struct evidence){0}, 0, &arena);
    *allows = decision.verdict == VERDICT_ALLOW && str_equal(decision.rule, rule->id);
    return !*allows ||
           lint_warn(lint, rule->node, "unbounded-sql", err, "the rule \"%.*s\" lets %.*s %s",
                     STR_ARG(rule->id), STR_ARG(tool->name), probe->harm);
}

bool lint_sql(struct lint *lint, const struct tool *tool, const struct node *declaration,
              struct error *err)
{
    (void)declaration;
    if (!run_sql(tool->run) || !run_sql(tool->run)->parameter)
        return true;
    for (size_t r = 0; r < tool->rule_count; r++) {
        const struct rule *rule = &tool->rules[r];
        bool is_done = rule->then != THEN_ALLOW;
        for (size_t a = 0; a < tool->agents.count; a++)
            for (size_t p = 0; !is_done && p < ARRAY_LEN(probes); p++)
                if (!try_probe(lint, tool, rules_agent(lint->rules, tool->agents.items[a]), rule,
                               &probes[p], &is_done, err))
                    return false;
    }
    return true;
}
