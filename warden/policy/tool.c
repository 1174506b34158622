#include "warden/policy/tool.h"

#include "common/regex.h"
#include "warden/policy/catalog.h"
#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/run/run.h"
#include "warden/policy/run/sandbox_spec.h"
#include "warden/policy/run/sql.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/stateful/mailbox_tool.h"
#include "warden/policy/yaml_member.h"

#define KEYS_OF_JOBS "sandbox database hide mask pool idempotent"

enum { NAME_MAX_BYTES = 128, POOL_MAX_BYTES = 64 };

static bool load_mask(struct arena *arena, const struct node *node, struct str_list *out,
                      struct error *err)
{
    if (!node_texts(arena, node, out, err))
        return false;
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    ONE_OR_EACH (item, node) {
        const struct regex *pattern = NULL;
        if (!item->text.len)
            return node_fail(item, err, "the pattern is empty, so it would mask nothing");
        if (!regex_new(&scratch, item->text, REGEX_MASK, &pattern, err))
            return node_blame(item, err);
    }
    return true;
}

static bool load_sandbox(struct arena *arena, const struct node *map, struct tool *tool,
                         struct error *err)
{
    const struct url *server = NULL;
    if (run_sql(tool->run))
        return run_bind_sql(arena, tool->run, map, err) &&
               sandbox_spec_load_limits(arena, &tool->parameters, map, &tool->sandbox, err);
    if (run_is_remote(tool->run, &server))
        return sandbox_spec_load_remote(arena, &tool->parameters, map, server, &tool->sandbox, err);
    if (!sandbox_spec_load(arena, &tool->parameters, map, &tool->sandbox, err))
        return false;
    const struct node *kind = node_get(node_get(map, "run"), "kind");
    return !str_is(sandbox_spec_isolation(tool->sandbox), "wasm") || !kind ||
           str_is(kind->text, "command") ||
           node_fail(kind, err, "isolation: wasm runs a module, so the kind must be command");
}

bool tool_load(struct arena *arena, const struct programs *programs,
               const struct mcp_servers *servers, const struct node *map, struct tool *out,
               struct error *err)
{
    *out = (struct tool){0};
    if (!arena_copy(arena, map->key->text, &out->name, err)) /* to lie beside its parameters */
        return false;
    if (!str_is_name(out->name, "_.-", NAME_MAX_BYTES))
        return node_fail(map->key, err, "a tool's name is 1 to %d of A-Za-z0-9_.-", NAME_MAX_BYTES);
    if (str_is(out->name, CATALOG_RESULT_TOOL))
        return node_fail(map->key, err,
                         "this is the name of the MCP server's own tool; use another");
    if (!node_expect_keys(
            map,
            "description parameters all_parameters types programs preview run " KEYS_OF_JOBS
            " marks trusted replaceable",
            err) ||
        !node_bool(node_get(map, "replaceable"), &(bool){false}, err) ||
        !node_text(node_get(map, "description"), &out->description, err) ||
        !parameter_load_tool(arena, programs, map, &out->parameters, err))
        return false;

    const struct node *run = node_get(map, "run"), *pool = node_get(map, "pool");
    out->writes_directly = !run;
    if (!run)
        return member_refuse(map, KEYS_OF_JOBS,
                             "does nothing for a tool without \"run\", whose caller does the work; "
                             "add run, or remove it",
                             err);
    if (!mailbox_tool_load(arena, &out->parameters, run, &out->mailbox, err))
        return false;
    if (out->mailbox)
        return member_refuse(
            map, KEYS_OF_JOBS,
            "does nothing for a tool that the warden carries out itself; remove it", err);
    out->pool = pool ? pool->text : STR("default");
    if (!str_is_name(out->pool, "_-", POOL_MAX_BYTES))
        return node_fail(pool, err, "a pool's name is 1 to %d of A-Za-z0-9_-", POOL_MAX_BYTES);
    if (!run_load(arena, &out->parameters, run, &out->run, err) ||
        !(run_sql(out->run) ||
          member_refuse(map, "database", "is for a tool of the kind sql; remove it", err)) ||
        !(run_is_mcp(out->run) ? run_bind_mcp(out->run, servers, map, &out->sandbox, err)
                               : load_sandbox(arena, map, out, err)))
        return false;
    out->applies = str_is(run_changes_action(out->run), "apply");
    out->is_contained = !out->applies && sandbox_spec_is_contained(out->sandbox);
    out->writes_directly = sandbox_spec_writes_directly(out->sandbox);
    out->has_layer = sandbox_spec_has_layer(out->sandbox);
    return load_mask(arena, node_get(map, "mask"), &out->mask, err) &&
           node_bool(node_get(map, "idempotent"), &out->idempotent, err);
}

void tool_take_unsplit_commands(struct tool *tool)
{
    for (size_t i = 0; i < tool->parameters.field_names.count; i++)
        ((struct parameter *)tool->parameters.fields)[i].takes_unsplit = true;
}

static bool gather_masks(struct arena *arena, const struct tool *tool, const struct tool *tools,
                         size_t count, struct str_list *out, struct error *err)
{
    struct names patterns = {0};
    for (const struct tool *other = tools; other < tools + count; other++) {
        if (!other->mask.count ||
            (other != tool && !sandbox_spec_shares_files(tool->sandbox, other->sandbox)))
            continue;
        for (size_t i = 0; i < other->mask.count; i++)
            if (!names_add_once(arena, &patterns, other->mask.items[i], err))
                return false;
    }
    *out = names_list(patterns);
    return true;
}

bool tool_share_masks(struct arena *arena, struct tool *tools, size_t count, struct error *err)
{
    struct str_list *masks = ARENA_NEW(arena, struct str_list, count, err);
    if (!masks)
        return false;
    for (size_t i = 0; i < count; i++) {
        masks[i] = tools[i].mask;
        if ((str_is_among(run_file_action(tools[i].run), "write edit diff") ||
             run_changes_action(tools[i].run).len > 0) &&
            !gather_masks(arena, &tools[i], tools, count, &masks[i], err))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        tools[i].mask = masks[i];
    return true;
}

/* Not an error of the rule file, since a pack's tools are there whether they are used or not. */
static bool check_layer(const struct tool *tool, const struct scope *scope, struct error *err)
{
    /* A cell's changes are named as the cell saw them, so ${workdir} has to stay /work. */
    if (scope->caller.runs)
        return (scope->caller.in_cell && !scope->caller.workdir.len) ||
               fail(err, ERR_INVALID, TOOL_APPLIES_FOR_CELLS);
    if (tool->applies ? sandbox_spec_is_staged(tool->sandbox)
                      : tool->has_layer || run_changes_action(tool->run).len == 0)
        return true;
    return fail(err, ERR_INVALID,
                "this tool has no staged folder, so there is nothing to %.*s; an operator can "
                "give it a mount with \"write: staged\"",
                STR_ARG(run_changes_action(tool->run)));
}

bool tool_for_caller(struct arena *arena, const struct tool *tool, const struct tool **out,
                     struct error *err)
{
    if (tool->mailbox || (run_changes_action(tool->run).len > 0 && !tool->applies))
        return fail(err, ERR_INVALID, "only warden can carry out %.*s; leave \"caller_runs\" out",
                    STR_ARG(tool->name));
    struct tool *bare = ARENA_NEW(arena, struct tool, 1, err);
    if (!bare)
        return false;
    *bare = (struct tool){.name = tool->name,
                          .parameters = tool->parameters,
                          .run = tool->applies ? tool->run : NULL,
                          .applies = tool->applies,
                          .writes_directly = !tool->applies,
                          .marks = tool->marks,
                          .stateful = tool->stateful,
                          .rules = tool->rules,
                          .rule_count = tool->rule_count,
                          .prefix_filter = tool->prefix_filter};
    *out = bare;
    return true;
}

/* Not from a hook or a cell, where the model can run programs that would report what they like. */
static bool wants_output(const struct tool *tool, const struct caller *caller)
{
    return (tool->stateful->sources & ~(unsigned)SOURCE_TASK) && !tool->run && !tool->mailbox &&
           !caller->runs && !caller->in_cell &&
           (str_list_has(names_list(tool->stateful->trusted_tools), tool->name) ||
            str_list_has(tool->marks, STR(MARK_UNTRUSTED)));
}

bool tool_action(struct arena *arena, const struct tool *tool, const struct value *parameters,
                 const struct scope *scope, struct action *out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "agent", scope->agent);
    json_put_optional(&json, "session", scope->session);
    json_put_string(&json, "tool", tool->name);
    json_put_key(&json, STR("parameters"));
    const size_t parameters_from = json.len;
    value_put(&json, NULL, parameters);
    const size_t parameters_to = json.len;
    caller_put(&json, &scope->caller);
    if (tool->run && !(check_layer(tool, scope, err) &&
                       run_put(arena, &json, tool->run, parameters, scope, err) &&
                       (!tool->sandbox ||
                        sandbox_spec_put(arena, &json, tool->sandbox, parameters, scope, err))))
        return false;
    if (tool->mailbox && !mailbox_tool_put(arena, &json, tool->stateful->rules, tool->mailbox,
                                           parameters, scope, err))
        return false;
    if (tool->mask.count)
        json_put_strings(&json, "mask", tool->mask);
    json_close(&json, '}');

    if (json.state == BUF_OVER_LIMIT)
        return fail(err, ERR_INVALID, "the action would be over %zu KiB; send less at a time",
                    ACTION_MAX_BYTES / KIB);
    struct str text;
    if (!arena_copy_buf(arena, &json, &text, err))
        return false;
    const struct sql_run *sql = run_sql(tool->run);
    *out = (struct action){
        .json = text,
        .digest = digest_of(text),
        .parameters = str_slice(text, parameters_from, parameters_to),
        .runs = tool->sandbox != NULL,
        .wants_output = wants_output(tool, &scope->caller),
        .idempotent =
            tool->idempotent || (sql && sql_run_statement(sql, parameters)->access == SQL_READ),
        .pool = tool->pool,
        .follows_session = run_is_mcp(tool->run),
    };
    return true;
}

const struct json *tool_known_changes(const struct tool *tool, const struct value *parameters)
{
    const struct sql_run *sql = run_sql(tool->run);
    const enum sql_access access = sql ? sql_run_statement(sql, parameters)->access : SQL_WRITE;
    return access == SQL_READ ? &changes_none : access == SQL_OTHER ? &changes_unknown : NULL;
}

bool tool_changes_trial(struct arena *arena, const struct tool *tool,
                        const struct value *parameters, const struct scope *scope,
                        const struct action **out, struct error *err)
{
    /* A job that is not contained may run or send whatever it sees, so all of that counts. */
    const bool all = !tool->is_contained && run_changes_action(tool->run).len == 0;
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "agent", scope->agent);
    json_put_optional(&json, "session", scope->session);
    json_put_string(&json, "tool", tool->name);
    json_put_raw(&json, "parameters", STR("{}"));
    if (!run_put_listing(arena, &json, tool->run, all, parameters, scope, err) ||
        (tool->sandbox && !sandbox_spec_put_layers(arena, &json, tool->sandbox, scope, err)))
        return false;
    if (tool->mask.count)
        json_put_strings(&json, "mask", tool->mask);
    json_close(&json, '}');

    struct action *action = ARENA_NEW(arena, struct action, 1, err);
    if (!action)
        return false;
    *action =
        (struct action){.runs = tool->sandbox != NULL, .idempotent = true, .pool = tool->pool};
    if (!arena_copy_buf(arena, &json, &action->json, err))
        return false;
    action->digest = digest_of(action->json);
    *out = action;
    return true;
}
