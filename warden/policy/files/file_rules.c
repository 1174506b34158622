#include "warden/policy/files/file_rules.h"

#include "common/text.h"
#include "warden/policy/files/file_use.h"
#include "warden/policy/rules_internal.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/tool.h"
#include "warden/policy/yaml_member.h"

#define BUILT_IN_TABLES "[awk, git, grep, head, rg, sed, tail, unix, wc]"

enum { SHOWN_BYTES = 200 };

struct file_tool {
    const struct tool *tool;
    const struct parameter *path;
};

struct file_rules {
    struct file_tool reader, writer;
    const struct parameter *command;
    struct file_tables tables;
};

/* NULL unless there is just one. */
static const struct parameter *only_parameter(const struct tool *tool, const struct type *type)
{
    const struct parameter *found = NULL;
    for (size_t i = 0; i < tool->parameters.field_names.count; i++) {
        if (tool->parameters.fields[i].type != type)
            continue;
        if (found)
            return NULL;
        found = &tool->parameters.fields[i];
    }
    return found;
}

static bool load_tool(const struct rules *rules, const struct node *map, const char *key,
                      struct file_tool *out, struct error *err)
{
    const struct node *name = NULL;
    if (!node_require(map, key, &name, err) || !(out->tool = rules_require_tool(rules, name, err)))
        return false;
    out->path = only_parameter(out->tool, &type_path);
    return out->path || node_fail(name, err, "this tool needs exactly one parameter of type path");
}

bool file_rules_load(struct rules *rules, const struct tool *tool, struct rule *rule,
                     struct error *err)
{
    const struct node *map = node_get(rule->node, "files"), *list = NULL;
    if (!map)
        return true;
    struct file_rules *files = ARENA_NEW(&rules->arena, struct file_rules, 1, err);
    if (!files || !node_expect_keys(map, "read write", err) ||
        !load_tool(rules, map, "read", &files->reader, err) ||
        !load_tool(rules, map, "write", &files->writer, err) ||
        !member_refuse(rule->node, "examples",
                       "cannot try \"files\", which depends on other rules; use a case file", err))
        return false;
    files->command = only_parameter(tool, &type_command);
    if (!files->command || rule->then != THEN_ALLOW)
        return node_fail(map->key, err,
                         "\"files\" is for an allow rule whose tool has exactly one parameter of "
                         "type command");
    files->tables.own = files->command->programs;
    rule->files = files;
    rule->covers_all = false;
    return node_parse(&rules->arena, "programs", STR(BUILT_IN_TABLES), &list, err) &&
           programs_load(&rules->sources, list, &files->tables.built_in, err);
}

struct judge {
    struct judging judging;
    unsigned traits;
    int64_t now_ms;
    struct file_hits *hits;
    struct error *err;
};

/* A command gives a path and nothing else, so a condition on anything else may or may not hold. */
static bool clause_extent(const struct judge *j, const struct clause *clause,
                          const struct parameter *path, const struct path_set *paths,
                          enum extent *out)
{
    *out = FOR_ALL;
    for (size_t i = 0; i < clause->count && *out != FOR_NONE; i++) {
        enum extent own = FOR_SOME;
        if (clause->conditions[i]->declared == path &&
            !path_condition_extent(&j->judging, clause->conditions[i], paths, &own, j->err))
            return false;
        *out = extent_both(*out, own);
    }
    return true;
}

static bool rule_extent(const struct judge *j, const struct rule *rule,
                        const struct parameter *path, const struct path_set *paths,
                        enum extent *out)
{
    *out = FOR_SOME;
    if (rule->sources) /* nobody has looked up where a command's files come from */
        return true;
    if (!clause_extent(j, &rule->when, path, paths, out))
        return false;
    for (size_t i = 0; i < rule->unless_count && *out != FOR_NONE; i++) {
        enum extent exception = FOR_SOME;
        if (!clause_extent(j, &rule->unless[i], path, paths, &exception))
            return false;
        *out = extent_both(*out, extent_not(exception));
    }
    if (rule->state || rule->changes)
        *out = extent_both(*out, FOR_SOME);
    return true;
}

static bool add_hit(const struct judge *j, const struct rule *rule, struct str path)
{
    for (size_t i = 0; i < j->hits->count; i++)
        if (j->hits->items[i].rule->node == rule->node)
            return true;
    struct file_hit *hit = ARENA_PUSH(j->judging.arena, j->hits->items, j->hits->count, j->err);
    if (!hit)
        return false;
    if (path_is_under(path, STR(FILE_USE_HOME)))
        path = str_skip(path, STR(FILE_USE_HOME).len - STR("~").len);
    const struct str shown = text_prefix(path, SHOWN_BYTES);
    CLEANUP(buf_release) struct buf reason = buf_with_limit(MIB);
    buf_printf(&reason, "%.*s The command names `", STR_ARG(rule->reason));
    text_add_visible(&reason, shown, TEXT_ONE_LINE);
    buf_add_text(&reason, shown.len < path.len ? "...`." : "`.");
    hit->rule = rule;
    return arena_copy_buf(j->judging.arena, &reason, &hit->reason, j->err);
}

/* A deny or ask rule has its say if it matches the path as it is written. If it only could match,
 * the use is merely not allowed. A name alone needs no allow rule. */
static bool judge_use(const struct judge *j, const struct file_tool *by, const struct file_use *use,
                      bool *is_allowed)
{
    const struct path_set written = {.text = use->paths.text};
    const bool is_one = !use->paths.is_pattern && !use->paths.is_tree;
    bool is_covered = use->access == ACCESS_NAME, is_barred = false;
    for (size_t i = 0; i < by->tool->rule_count; i++) {
        const struct rule *rule = &by->tool->rules[i];
        const bool allows = rule->then == THEN_ALLOW;
        if (rule->only_uncovered || (allows && is_covered) ||
            rule_blockers(rule, j->judging.scope->agent, j->traits, j->now_ms))
            continue;
        enum extent extent = FOR_SOME;
        if (!rule_extent(j, rule, by->path, &use->paths, &extent))
            return false;
        is_covered |= allows && extent == FOR_ALL;
        if (allows || extent == FOR_NONE)
            continue;
        if (!is_one && !rule_extent(j, rule, by->path, &written, &extent))
            return false;
        is_barred |= extent == FOR_ALL || use->access != ACCESS_NAME;
        if (extent == FOR_ALL && !add_hit(j, rule, written.text))
            return false;
    }
    *is_allowed &= is_covered && !is_barred;
    return true;
}

bool file_rules_judge(const struct file_rules *files, struct match *match, unsigned traits,
                      int64_t now_ms, struct file_hits *hits, struct error *err)
{
    const struct value *value = value_field(match->parameters, files->command);
    const struct judge j = {
        {.arena = match->arena, .scope = match->scope}, traits, now_ms, hits, err};
    const struct file_uses *parts = NULL;
    bool *allowed = ARENA_NEW(match->arena, bool, match->case_count, err);
    *hits = (struct file_hits){0};
    match->files_allowed = allowed;
    if (!allowed || !value->present)
        return allowed != NULL;
    if (!file_uses_find(match->arena, files->tables, value->command, scope_cwd(match->scope),
                        &parts, err))
        return false;
    bool are_allowed = true;
    for (size_t i = 0; i < match->case_count; i++) {
        const bool is_judged = i > 0 && parts[i].items == parts[i - 1].items;
        are_allowed |= !is_judged;
        for (size_t k = 0; !is_judged && k < parts[i].count; k++) {
            const struct file_use *use = &parts[i].items[k];
            if (!judge_use(&j, use->access == ACCESS_WRITE ? &files->writer : &files->reader, use,
                           &are_allowed))
                return false;
        }
        allowed[i] = are_allowed && parts[i].is_complete;
    }
    return true;
}
