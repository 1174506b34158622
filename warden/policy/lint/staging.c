/* Staged folders whose guards have a gap. */
#include "warden/policy/decide.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/run/run.h"
#include "warden/policy/run/sandbox_spec.h"

/* `rule` is the one that would allow a new hook in the mount, or empty. */
static bool try_hook(struct lint *lint, const struct tool *tool, const struct agent *agent,
                     const struct node *mount, struct str *rule, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    const struct scope scope = {.agent = agent->name, .session = scope_example.session};
    struct str at, hook, text;
    if (!scope_fill(&arena, &scope, node_get(mount, "at")->text, &at, err) ||
        !arena_printf(&arena, &hook, err, "%.*s/.git/hooks/pre-commit", STR_ARG(at)))
        return false;
    buf_add_text(&json, "{\"added\":1,\"files\":[{");
    json_put_string(&json, "path", hook);
    buf_add_text(&json, "}]}");
    struct evidence evidence = {0};
    if (!buf_finish(&json, &text, err) ||
        !json_parse(&arena, text, JSON_REQUEST_DEPTH, &evidence.changes, err))
        return false;
    const struct request request = {tool->name, &(struct json){.type = JSON_OBJECT},
                                    .session_id = scope.session};
    const struct decision decision = decide_for_tool(agent, tool, &request, &evidence, 0, &arena);
    return decision.verdict != VERDICT_ALLOW || arena_copy(lint->arena, decision.rule, rule, err);
}

static bool check_hooks(struct lint *lint, const struct tool *tool, const struct agent *agent,
                        const struct node *declaration, struct error *err)
{
    struct str id = {0};
    NODE_EACH (mount, node_get(node_get(declaration, "sandbox"), "mounts"))
        if (sandbox_spec_mount_is_staged(mount) && !try_hook(lint, tool, agent, mount, &id, err))
            return false;
    const struct rule *rule = names_find(id, tool->rules, tool->rule_count, sizeof *rule);
    return !rule ||
           lint_warn(lint, rule->node, "git-hooks", err,
                     "the rule \"%.*s\" lets %.*s add a git hook unasked, which git would run "
                     "outside the sandbox; deny changes: {any: {glob: '**/.git/**'}}",
                     STR_ARG(id), STR_ARG(tool->name));
}

static bool check_hide(struct lint *lint, const struct tool *tool, const struct agent *agent,
                       const struct node *declaration, struct error *err)
{
    for (size_t t = 0; t < agent->tools.count; t++) {
        const struct tool *other = rules_tool(lint->rules, agent->tools.items[t]);
        if (!other->run || !sandbox_spec_is_staged(other->sandbox) ||
            !sandbox_spec_shares_files(tool->sandbox, other->sandbox))
            continue;
        const struct str_list globs = sandbox_spec_hide(other->sandbox);
        for (size_t i = 0; i < globs.count; i++)
            if (!str_starts(globs.items[i], STR("!")) &&
                !str_list_has(sandbox_spec_hide(tool->sandbox), globs.items[i]))
                return lint_warn(lint, declaration->key, "hide", err,
                                 "%.*s stages the same folder as %.*s, and can read what that "
                                 "hides (%.*s); give both the same \"hide\"",
                                 STR_ARG(tool->name), STR_ARG(other->name),
                                 STR_ARG(globs.items[i]));
    }
    return true;
}

bool lint_staging(struct lint *lint, const struct tool *tool, const struct node *declaration,
                  struct error *err)
{
    if (!tool->run || !sandbox_spec_is_staged(tool->sandbox))
        return true;
    /* A layer remembers what its jobs hid, so a `changes` tool needs no `hide` of its own. */
    const bool reads = run_changes_action(tool->run).len == 0;
    for (size_t i = 0; i < tool->agents.count; i++) {
        const struct agent *agent = rules_agent(lint->rules, tool->agents.items[i]);
        if ((tool->applies && !check_hooks(lint, tool, agent, declaration, err)) ||
            (reads && !check_hide(lint, tool, agent, declaration, err)))
            return false;
    }
    return true;
}
