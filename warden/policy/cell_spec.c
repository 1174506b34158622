#include "warden/policy/cell_spec.h"

#include "common/embedded.h"
#include "warden/policy/rules.h"
#include "warden/policy/run/run.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/yaml_member.h"

#define CELL_KEYS \
    "isolation time cpu memory processes disk mounts network env secrets pins image hide model"
#define DEFAULTS                                                                     \
    "{sandbox: {time: 8h, memory: 4GiB, processes: 1024, disk: 8GiB, network: []}, " \
    "door: 8481}"
_Static_assert(CELL_MODEL_PORT == 8481, "DEFAULTS spells it out");

static bool check_mounts(struct arena *arena, const struct node *list, struct error *err)
{
    NODE_EACH (mount, list) {
        struct str at = node_get(mount, "at")->text;
        if (!path_fold(arena, (struct str){0}, at, &at, err))
            return false;
        if (sandbox_spec_mount_is_staged(mount) || path_is_under(at, STR("/work")))
            return node_fail(mount, err,
                             "a cell stages the folder that it is started in, at /work, and no "
                             "other; mount this elsewhere, read-only or with write: true");
    }
    return true;
}

static bool check_ports(const struct node *list, struct error *err)
{
    NODE_EACH (item, list) {
        const struct node *door = node_get(item, "door");
        int64_t port = 0;
        if (door && str_to_int(door->text, &port) &&
            (port == CELL_WARDEN_PORT || port == CELL_MODEL_PORT))
            return node_fail(door, err, "in a cell, this is the port of %s; use another",
                             port == CELL_MODEL_PORT ? "`model`" : "the warden");
    }
    return true;
}

/* Appends a map or list like `like`, that has the members of both. `more` may be NULL. */
static struct member_copy *append_joined(struct arena *arena, struct member_copy *parent,
                                         const struct node *like, const struct node *more,
                                         struct error *err)
{
    struct member_copy *both = member_append(arena, parent, like, err);
    if (!both || (more && !node_expect(more, like->kind, err)))
        return NULL;
    member_clear(both);
    NODE_EACH (member, more)
        if (!(member->key && str_is_among(member->key->text, "hide model network")) &&
            !member_append(arena, both, member, err))
            return NULL;
    NODE_EACH (member, like)
        if (!node_get(&both->node, member->key->text.ptr) &&
            !str_is(member->key->text, "network") && !member_append(arena, both, member, err))
            return NULL;
    return both;
}

static bool add_model(struct arena *arena, struct member_copy *network, const struct node *model,
                      const struct node *port, struct error *err)
{
    if (!node_expect_keys(model, "to auth ca methods addresses", err))
        return false;
    struct member_copy *door = append_joined(arena, network, model, NULL, err);
    return door && member_append(arena, door, port, err);
}

bool cell_spec_load(struct arena *arena, const struct node *map, const struct sandbox_spec **out,
                    struct error *err)
{
    const struct node *defaults = NULL;
    if ((map && !node_expect_keys(map, CELL_KEYS, err)) ||
        !node_parse(arena, "a cell's defaults", STR(DEFAULTS), &defaults, err))
        return false;
    const struct node *limits = node_get(defaults, "sandbox"), *given = node_get(map, "network"),
                      *model = node_get(map, "model"), *hide = node_get(map, "hide");

    /* As a tool has them. */
    struct member_copy *owner = ARENA_NEW(arena, struct member_copy, 1, err), *sandbox, *network;
    if (!owner)
        return false;
    owner->node.kind = NODE_MAP;
    return (sandbox = append_joined(arena, owner, limits, map, err)) &&
           (network = append_joined(arena, sandbox, node_get(limits, "network"), given, err)) &&
           check_ports(given, err) &&
           (!model || add_model(arena, network, model, node_get(defaults, "door"), err)) &&
           (!hide || member_append(arena, owner, hide, err)) &&
           sandbox_spec_load(arena, &(struct parameter){0}, &owner->node, out, err) &&
           check_mounts(arena, node_get(map, "mounts"), err) &&
           (!str_is(sandbox_spec_isolation(*out), "wasm") ||
            node_fail(map, err, "a cell's isolation is container, gvisor or microvm"));
}

/* The coding pack has the list of what credentials are called. */
static bool usual_credentials(struct arena *arena, struct str_list *out, struct error *err)
{
    const struct node *pack = NULL;
    const struct sandbox_spec *spec = NULL;
    if (!node_parse(arena, "coding", embedded_find(STR(SOURCE_PACKS "coding.yaml")), &pack, err) ||
        !sandbox_spec_load(arena, &(struct parameter){0}, node_get(pack, "defaults"), &spec, err))
        return false;
    *out = sandbox_spec_hide(spec);
    return true;
}

static bool put_hide(struct arena *arena, struct buf *out, struct str_list own,
                     const struct scope *scope, struct error *err)
{
    struct str_list usual;
    if (!usual_credentials(arena, &usual, err))
        return false;
    bool has_usual = own.count >= usual.count;
    for (size_t i = 0; has_usual && i < usual.count; i++)
        has_usual = str_equal(own.items[i], usual.items[i]);
    json_open(out, "hide", '[');
    for (size_t i = 0; !has_usual && i < usual.count; i++)
        json_put_string(out, NULL, usual.items[i]);
    for (size_t i = 0; i < own.count; i++) {
        struct str glob;
        if (!scope_fill(arena, scope, own.items[i], &glob, err))
            return false;
        json_put_string(out, NULL, glob);
    }
    json_put_text(out, NULL, "/work/**/.warden"); /* the keys of `warden dev` */
    json_close(out, ']');
    return true;
}

/* By the first of the agent's tools that applies changes. */
static bool put_staging(struct arena *arena, struct buf *out, const struct rules *rules,
                        const struct agent *agent, const struct scope *scope, struct error *err)
{
    const struct tool *tool = NULL;
    for (size_t i = 0; i < agent->tools.count && !(tool && tool->applies); i++)
        tool = rules_tool(rules, agent->tools.items[i]);
    if (!tool || !tool->applies)
        return true;
    struct value_reading reading = {.arena = arena, .scope = scope};
    struct value none = {.declared = &tool->parameters};
    if (!value_read(&reading, &(struct json){.type = JSON_OBJECT}, &none, err))
        return fail_context(err, "a cell cannot ask for %.*s", STR_ARG(tool->name));
    json_open(out, "staging", '{');
    json_put_string(out, "tool", tool->name);
    json_put_strings(out, "mask", tool->mask);
    if (!run_put_listing(arena, out, tool->run, false, &none, scope, err) ||
        !put_hide(arena, out, sandbox_spec_hide(tool->sandbox), scope, err))
        return false;
    json_close(out, '}');
    return true;
}

bool cell_spec_put_terms(struct arena *arena, struct buf *out, const struct rules *rules,
                         const struct agent *agent, struct str session, struct error *err)
{
    const struct scope scope = {.agent = agent->name, .session = session};
    const struct sandbox_spec *spec = agent->cell;
    struct str secrets = {0};
    if ((!spec && !cell_spec_load(arena, NULL, &spec, err)) ||
        (rules_secrets(rules) && !secret_list_text(arena, *rules_secrets(rules), &secrets, err)))
        return false;
    json_open(out, NULL, '{');
    json_put_string(out, "agent", agent->name);
    json_put_strings(out, "tools", agent->tools);
    json_put_bool(out, "declared", agent->cell != NULL);
    json_put_optional(out, "secrets", secrets);
    if (!sandbox_spec_put(arena, out, spec, &(struct value){0}, &scope, err) ||
        !put_staging(arena, out, rules, agent, &scope, err))
        return false;
    json_close(out, '}');
    return true;
}
