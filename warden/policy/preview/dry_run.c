#include "warden/policy/preview/dry_run.h"

#include "warden/policy/rules.h"
#include "warden/policy/run/sandbox_spec.h"

static bool take_namesake(struct arena *arena, const struct parameter *own, struct template *out,
                          struct error *err)
{
    if (!own)
        return true;
    *out = (struct template){ARENA_NEW(arena, struct template_piece, 1, err), 1};
    if (out->pieces)
        *out->pieces = (struct template_piece){.kind = TEMPLATE_PARAMETER, .parameter = own};
    return out->pieces;
}

/* Text around a command could end up in a comment, or after the first of several commands. */
static bool check_command(const struct node *map, const struct dry_run *dry,
                          const struct template *source, struct error *err)
{
    const struct parameter *sole = template_sole_parameter(source);
    if (!sole || sole->type != &type_command)
        return node_fail(map, err,
                         "a preview's command is fixed, or is the request's parameter of type "
                         "command and nothing else; change that with append or subcommand");
    return dry->append.count > 0 || dry->subcommands ||
           node_fail(map, err, "this would run the very command; add append or subcommand");
}

static bool load_sources(struct arena *arena, const struct tool *tool, const struct node *map,
                         struct dry_run *dry, struct error *err)
{
    const struct parameter *wanted = &dry->tool->parameters;
    const struct node *given = node_get(map, "parameters");
    if (given && !node_expect(given, NODE_MAP, err))
        return false;
    NODE_EACH (node, given)
        if (!parameter_field(wanted, node->key->text))
            return node_fail_unknown(node->key, "parameter", wanted->field_names, err);
    dry->sources = ARENA_NEW(arena, struct template, wanted->field_names.count, err);
    if (!dry->sources)
        return false;

    bool has_command = false;
    for (size_t i = 0; i < wanted->field_names.count; i++) {
        const struct parameter *field = &wanted->fields[i];
        const struct node *node = given ? node_get(given, field->name.ptr) : NULL;
        struct template *source = &dry->sources[i];
        if (node ? !template_load_optional(arena, &tool->parameters, node, source, err)
                 : !take_namesake(arena, parameter_field(&tool->parameters, field->name), source,
                                  err))
            return false;
        if (source->count == 0 && !field->optional)
            return node_fail(map, err,
                             "nothing gives %.*s its parameter \"%s\"; add it under parameters",
                             STR_ARG(dry->tool->name), field->name.ptr);
        if (field->type != &type_command || template_is_fixed(source))
            continue;
        has_command = true;
        if (!check_command(node ? node : map, dry, source, err))
            return false;
    }
    return has_command || (dry->append.count == 0 && !dry->subcommands) ||
           node_fail(map, err, "%.*s is handed no command, so append and subcommand do nothing",
                     STR_ARG(dry->tool->name));
}

static bool load_edits(struct arena *arena, const struct node *map, struct dry_run *dry,
                       struct error *err)
{
    dry->subcommands = node_get(map, "subcommand");
    if (dry->subcommands && (dry->subcommands->kind != NODE_MAP || !dry->subcommands->count))
        return node_fail(dry->subcommands, err, "expected a map, as in {apply: diff}");
    NODE_EACH (node, dry->subcommands)
        if (node->text.len == 0 || str_equal(node->text, node->key->text))
            return node_fail(node, err, "expected another subcommand, as in {apply: diff}");
    return node_texts(arena, node_get(map, "append"), &dry->append, err);
}

static bool load_one(struct arena *arena, const struct rules *rules, const struct node *map,
                     struct tool *tool, struct error *err)
{
    const struct node *name = NULL;
    struct dry_run *dry = ARENA_PUSH(arena, tool->dry_runs, tool->dry_run_count, err);
    if (map->kind != NODE_MAP)
        return node_fail(map, err, "expected diff, or a dry run as in {tool: NAME}");
    if (!dry || !node_expect_keys(map, "tool parameters append subcommand binds", err) ||
        !node_require(map, "tool", &name, err) ||
        !(dry->tool = rules_require_tool(rules, name, err)))
        return false;
    if (!dry->tool->run)
        return node_fail(name, err, "this tool has no \"run\", so it would show nothing");
    dry->binds = true;
    return node_bool(node_get(map, "binds"), &dry->binds, err) &&
           load_edits(arena, map, dry, err) && load_sources(arena, tool, map, dry, err);
}

static bool load_diff(struct arena *arena, const struct rules *rules, const struct node *node,
                      struct tool *tool, struct error *err)
{
    struct str name;
    struct dry_run *dry = ARENA_PUSH(arena, tool->dry_runs, tool->dry_run_count, err);
    if (!dry || !arena_printf(arena, &name, err, "%.*s.diff", STR_ARG(tool->name)))
        return false;
    dry->tool = rules_tool(rules, name);
    dry->binds = true;
    return load_sources(arena, tool, node, dry, err);
}

bool dry_run_load_all(struct arena *arena, const struct rules *rules, const struct node *map,
                      struct tool *tool, struct error *err)
{
    const struct node *preview = node_get(map, "preview");
    if (!preview)
        return true;
    if (str_is(preview->text, "diff"))
        return load_diff(arena, rules, preview, tool, err);
    if (preview->kind != NODE_LIST)
        return load_one(arena, rules, preview, tool, err);
    NODE_EACH (item, preview)
        if (!load_one(arena, rules, item, tool, err))
            return false;
    return preview->count > 0 || node_fail(preview, err, "the list is empty; remove it");
}

/* A copy of a map with those of its keys alone, or of a list if `keys` is NULL. The copies of the
 * values lie in a row, and may be changed. */
static struct node *copy_children(struct arena *arena, struct node *parent, const char *keys,
                                  struct error *err)
{
    struct node *copies = ARENA_NEW(arena, struct node, parent->count, err);
    if (!copies)
        return NULL;
    size_t count = 0;
    NODE_EACH (child, parent)
        if (!keys || str_is_among(child->key->text, keys))
            copies[count++] = *child;
    for (size_t i = 0; i < count; i++)
        copies[i].next = i + 1 < count ? &copies[i + 1] : NULL;
    parent->first = count ? copies : NULL;
    parent->count = count;
    return copies;
}

static bool make_diff(struct arena *arena, struct node *run, struct error *err)
{
    struct node *values = copy_children(arena, run, NULL, err);
    for (size_t i = 0; values && i < run->count; i++)
        if (str_is(values[i].key->text, "action"))
            values[i].text = STR("diff");
    return values;
}

static bool make_read_only(struct arena *arena, struct node *sandbox, struct error *err)
{
    struct node *values = copy_children(
        arena, sandbox, "isolation time cpu memory disk output mounts workspace", err);
    for (size_t i = 0; values && i < sandbox->count; i++) {
        if (!str_is(values[i].key->text, "mounts"))
            continue;
        struct node *mounts = copy_children(arena, &values[i], NULL, err);
        if (!mounts)
            return false;
        for (size_t m = 0; m < values[i].count; m++) {
            /* The file to compare with is the one in the session's layer. */
            if (!sandbox_spec_mount_is_staged(&mounts[m]) &&
                !copy_children(arena, &mounts[m], "host at", err))
                return false;
        }
    }
    return values;
}

bool dry_run_diff_tool(struct arena *arena, const struct node *map, const struct node **out,
                       struct error *err)
{
    *out = NULL;
    const struct node *preview = node_get(map, "preview"), *run = node_get(map, "run");
    if (!preview || !str_is(preview->text, "diff"))
        return true;
    const struct node *action = run ? node_get(run, "action") : NULL;
    if (!action || !str_is_among(action->text, "write edit delete"))
        return node_fail(preview, err,
                         "preview: diff is for a file tool that writes, edits or deletes; for "
                         "others name a dry run, as in {tool: NAME}");

    struct node *tool = ARENA_NEW(arena, struct node, 2, err);
    if (!tool)
        return false;
    struct node *name = tool + 1;
    *name = *preview;
    *tool = *map;
    tool->key = name;
    struct node *values = copy_children(arena, tool, "parameters run sandbox hide mask pool", err);
    if (!values || !arena_printf(arena, &name->text, err, "%.*s.diff", STR_ARG(map->key->text)))
        return false;
    for (struct node *value = values; value < values + tool->count; value++)
        if ((str_is(value->key->text, "run") && !make_diff(arena, value, err)) ||
            (str_is(value->key->text, "sandbox") && !make_read_only(arena, value, err)))
            return false;
    *out = tool;
    return true;
}
