#include "warden/policy/set/writable_check.h"

#include "common/glob.h"
#include "common/path_walk.h"
#include "warden/policy/rules_internal.h"
#include "warden/policy/run/host_path.h"
#include "warden/policy/run/sandbox_spec.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"

#include <stdlib.h>
#include <string.h>

#define SCRATCH_BYTES (64 * MIB)
#define ANY_SESSION STR("<any session>")
enum { SESSION_MAX_BYTES = 64 };

/* Whoever can write to one of these decides what the name leads to. */
struct place {
    struct str real, name;
};

struct places {
    struct place *items;
    size_t count;
    const char *advice; /* ends the error */
    bool counts_staged; /* a mount that a tool applies is as good as writable */
};

/* *out is empty if there is no such thing. */
static bool resolve(struct arena *arena, struct str path, struct str *out, struct error *err)
{
    if (!arena_copy(arena, path, &path, err))
        return false;
    CLEANUP(freep) char *real = realpath(path.ptr, NULL);
    return arena_copy(arena, str_from(real ? real : ""), out, err);
}

static bool add_place(struct arena *arena, struct places *places, const struct source *source,
                      struct str path, struct error *err)
{
    struct str real;
    if (!resolve(arena, path, &real, err))
        return false;
    for (size_t i = 0; i < places->count; i++)
        if (str_equal(places->items[i].real, real))
            return true;
    if (real.len == 0)
        return true;
    struct place *added = ARENA_PUSH(arena, places->items, places->count, err);
    if (added)
        *added = (struct place){real, source->name};
    return added != NULL;
}

struct lookup {
    struct arena *arena;
    struct places *places;
    const struct source *source;
};

static bool add_folder(void *context, const char *folder, struct error *err)
{
    const struct lookup *lookup = context;
    return add_place(lookup->arena, lookup->places, lookup->source, str_from(folder), err);
}

/* The file, and each folder in which a part of its name is looked up: that part may be a link. */
static bool add_places(struct arena *arena, struct places *places, const struct source *source,
                       struct error *err)
{
    struct lookup lookup = {arena, places, source};
    const struct path_walk_steps steps = {.enter = add_folder, .context = &lookup};
    char real[PATH_MAX];
    if (!path_walk(source->name.ptr, steps, real, err))
        return err->kind == ERR_INTERNAL; /* no such file: it was a pipe, or has just gone */
    return add_folder(&lookup, real, err);
}

/* An agent names its own sessions. Finds the one that leads the mount towards `real`, if any. */
static bool aim_session(struct arena *arena, const struct host_path *host, struct str real,
                        struct scope *scope, struct error *err)
{
    struct str open, folder, segment, after, ignored;
    if (!host_path_fill(arena, host, &(struct scope){.agent = scope->agent, .session = ANY_SESSION},
                        &open, err))
        return false;
    const size_t at = str_find(open, ANY_SESSION);
    if (at == open.len)
        return true;
    const size_t start = (size_t)((const char *)memrchr(open.ptr, '/', at) - open.ptr) + 1;
    if (!resolve(arena, str_slice(open, 0, start), &folder, err))
        return false;
    if (folder.len == 0 || real.len <= folder.len || !path_is_under(real, folder))
        return true;
    str_cut(str_skip(real, folder.len + !str_is(folder, "/")), '/', &segment, &ignored);
    str_cut(str_skip(open, at + ANY_SESSION.len), '/', &after, &ignored);
    if (segment.len <= at - start + after.len)
        return true;
    const struct str session = str_slice(segment, at - start, segment.len - after.len);
    if (str_is_name(session, "_-", SESSION_MAX_BYTES))
        scope->session = session;
    return true;
}

static bool check_host(const struct node *node, struct str agent, struct places places,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(SCRATCH_BYTES);
    struct host_path host;
    if (!host_path_load(&arena, node, &host, err))
        return false;
    for (size_t i = 0; i < places.count; i++) {
        const struct place *place = &places.items[i];
        struct scope scope = {.agent = agent, .session = scope_example.session};
        struct str mounted;
        if (!aim_session(&arena, &host, place->real, &scope, err) ||
            !host_path_fill(&arena, &host, &scope, &mounted, err) ||
            !resolve(&arena, mounted, &mounted, err))
            return node_blame(node, err);
        if (mounted.len > 0 && path_is_under(place->real, mounted))
            return node_fail(node, err,
                             "a job could replace %.*s through this writable mount of %s%s",
                             STR_ARG(place->name), mounted.ptr, places.advice);
    }
    return true;
}

static bool check_mount(const struct rules *rules, const struct node *mount, struct places places,
                        struct error *err)
{
    const struct str_list agents = rules_agent_names(rules);
    const struct node *host = node_get(mount, "host");
    for (size_t i = 0; i < agents.count && (i == 0 || scope_is_named(host->text)); i++)
        if (!check_host(host, agents.items[i], places, err))
            return false;
    return true;
}

static bool check_mounts(const struct rules *rules, const struct node *owner, struct places places,
                         struct error *err)
{
    const struct tool *tool = rules_tool(rules, owner->key->text);
    NODE_EACH (mount, node_get(node_get(owner, "sandbox") ?: node_get(owner, "cell"), "mounts")) {
        bool write = places.counts_staged && tool && tool->applies;
        if (!sandbox_spec_mount_is_staged(mount)) {
            write = false;
            if (!node_bool(node_get(mount, "write"), &write, err))
                return false;
        }
        if (write && !check_mount(rules, mount, places, err))
            return false;
    }
    return true;
}

static bool check_places(const struct rules *rules, struct places places, struct error *err)
{
    static const char *const sections[] = {"tools", "servers", "agents"};
    for (size_t i = 0; i < ARRAY_LEN(sections); i++)
        NODE_EACH (owner, node_get(rules_tree(rules), sections[i]))
            if (!check_mounts(rules, owner, places, err))
                return false;
    return true;
}

static bool refuse_link(void *context, const char *link, struct error *err)
{
    const struct str *mounted = context;
    return !path_is_under(str_from(link), *mounted) || fail(err, ERR_INVALID, "a link");
}

/* What the tool would have to change to change a source, as its jobs see it: the file, or the
 * folder that is read whole. *out is empty unless the tool hides that. */
static bool find_hidden(struct arena *arena, const struct tool *tool, const struct node *mount,
                        const struct source *source, struct str *out, struct error *err)
{
    const struct node *host = node_get(mount, "host"), *at = node_get(mount, "at");
    struct host_path path;
    struct str mounted, seen;
    char real[PATH_MAX];
    *out = (struct str){0};
    if (scope_is_named(host->text) || scope_is_named(at->text))
        return true;
    if (!host_path_load(arena, host, &path, err) ||
        !host_path_fill(arena, &path, &scope_example, &mounted, err) ||
        !resolve(arena, mounted, &mounted, err))
        return false;
    const struct path_walk_steps steps = {.follow = refuse_link, .context = &mounted};
    if (mounted.len == 0 || !path_walk(source->name.ptr, steps, real, err) ||
        !path_is_under(str_from(real), mounted))
        return true;
    if (!arena_printf(arena, &seen, err, "%s/%s", at->text.ptr, real + mounted.len) ||
        !path_fold(arena, (struct str){0}, seen, &seen, err))
        return false;
    const struct str folder = {seen.ptr,
                               (size_t)((char *)memrchr(seen.ptr, '/', seen.len) - seen.ptr)};
    if (source->in_folder && !arena_printf(arena, &seen, err, "%.*s/*", STR_ARG(folder)))
        return false;
    const struct str_list globs = sandbox_spec_hide(tool->sandbox);
    for (size_t i = 0; i < globs.count; i++)
        if (glob_matches(globs.items[i], seen))
            *out = source->in_folder ? folder : seen;
    return true;
}

/* A file that git tracks is never hidden, so the tool also learns which paths to refuse. */
static bool check_applying(struct rules *rules, struct tool *tool, const struct node *map,
                           struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(SCRATCH_BYTES);
    struct names files = {0};
    NODE_EACH (mount, node_get(node_get(map, "sandbox"), "mounts")) {
        if (!sandbox_spec_mount_is_staged(mount))
            continue;
        struct places places = {
            .advice = ", once its changes are applied, and so set its own rules; move the rules "
                      "out, or name them in the tool's \"hide\""};
        for (size_t i = 0; i < rules->sources.count; i++) {
            const struct source *source = &rules->sources.items[i];
            struct str hidden;
            if (!source->built_in &&
                !(find_hidden(&rules->arena, tool, mount, source, &hidden, err) &&
                  (hidden.len > 0 ? names_add_once(&rules->arena, &files, hidden, err)
                                  : add_places(&arena, &places, source, err))))
                return false;
        }
        if (!check_mount(rules, mount, places, err))
            return false;
    }
    tool->rule_files = names_list(files);
    return true;
}

bool writable_check(struct rules *rules, struct error *err)
{
    NODE_EACH (map, node_get(rules->root, "tools")) {
        struct tool *tool = rules_find_tool(rules, map->key->text);
        if (tool->applies && !check_applying(rules, tool, map, err))
            return false;
    }
    CLEANUP(arena_release) struct arena arena = arena_with_limit(SCRATCH_BYTES);
    const struct sources *sources = rules_sources(rules);
    struct places places = {
        .advice = ", and so set its own rules; mount another folder, or move the rules out"};
    for (size_t i = 0; i < sources->count; i++)
        if (!sources->items[i].built_in && !add_places(&arena, &places, &sources->items[i], err))
            return false;
    return check_places(rules, places, err);
}

bool writable_check_link(const struct rules *rules, struct str link, struct str folder,
                         struct error *err)
{
    struct place place = {folder.len ? folder : STR("/"), link};
    return check_places(rules,
                        (struct places){&place, 1, "; name that link's target instead", true}, err);
}
