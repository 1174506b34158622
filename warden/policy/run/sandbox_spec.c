#include "warden/policy/run/sandbox_spec.h"

#include <ctype.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/yaml_node.h"
#include "warden/policy/condition.h"
#include "warden/policy/names.h"
#include "warden/policy/run/host_path.h"
#include "warden/policy/run/network.h"
#include "warden/policy/run/pins.h"
#include "warden/policy/run/secret_use.h"
#include "warden/policy/run/workdir.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/syntax/url.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

#include <string.h>

enum { MOUNTS_MAX = 64 }; /* what an executor takes */
#define LAYER_EXPIRES_MS (7 * DAY_MS)

enum { ENV_NAME_MAX_BYTES = 128, ENV_VALUE_MAX_BYTES = 32 * KIB };

/* `map` is NULL if the sandbox has no `env`. */
static bool check_env(const struct node *map, struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        const struct str name = node->key->text;
        if (!str_is_name(name, "_", ENV_NAME_MAX_BYTES) || isdigit((unsigned char)name.ptr[0]))
            return node_fail(node->key, err,
                             "a variable's name is of A-Za-z0-9_, and starts with no digit");
        if (!node_expect(node, NODE_SCALAR, err))
            return false;
        if (node->text.len > ENV_VALUE_MAX_BYTES)
            return node_fail(node, err, "a variable can hold 32KiB at most; mount a file instead");
        if (str_find(node->text, STR("${")) < node->text.len)
            return node_fail(node, err, "nothing is filled in here; write the value itself");
    }
    return true;
}

static void put_env(struct buf *out, const struct node *map)
{
    if (!node_first(map))
        return;
    json_open(out, "env", '{');
    NODE_EACH (node, map)
        json_put_string(out, node->key->text.ptr, node->text);
    json_close(out, '}');
}

#define GIB (1024 * MIB)
#define SANDBOX_KEYS                                                                           \
    "isolation time cpu memory processes disk output mounts inputs outputs workspace network " \
    "env secrets pins image module"
#define REMOTE_KEYS "time output network"

static const struct limit {
    const char *key, *member;
    bool (*read)(const struct node *node, int64_t *out, struct error *err);
    int64_t fallback, ceiling; /* a fallback of 0: no limit, and no member */
    const char *ceiling_text;
} limits[] = {
    {"time", "time_ms", node_duration, 30 * SECOND_MS, DAY_MS, "24h"},
    {"cpu", "cpu_ms", node_duration, 0, DAY_MS, "24h"},
    {"memory", "memory", node_size, 256 * MIB, 64 * GIB, "64GiB"},
    {"processes", "processes", node_count, 64, 4096, "4096"},
    {"disk", "disk", node_size, 64 * MIB, 64 * GIB, "64GiB"},
    /* Both streams, escaped, have to fit into one Kafka message. */
    {"output", "output", node_size, 64 * KIB, 256 * KIB, "256KiB"},
};

struct mount {
    struct host_path host;
    struct str at;
    bool write, is_staged; /* never both */
};

struct sandbox_spec {
    struct str isolation;
    int64_t limits[ARRAY_LEN(limits)];
    struct mount *mounts;
    size_t mount_count;
    const struct workdir *work;
    struct pins pins;
    const struct node *secrets;
    struct network_spec *network;
    const struct node *env;
    struct str_list hide;
};

bool sandbox_spec_mount_is_staged(const struct node *mount)
{
    const struct node *write = node_get(mount, "write");
    return write && str_is(write->text, "staged");
}

static bool load_mount(struct arena *arena, const struct node *map, struct mount *mount,
                       struct error *err)
{
    const struct node *host = NULL, *at = NULL;
    if (!node_expect_keys(map, "host at write", err) || !node_require(map, "host", &host, err) ||
        !node_require(map, "at", &at, err) || !host_path_load(arena, host, &mount->host, err) ||
        !node_expect(at, NODE_SCALAR, err))
        return false;
    const struct node *write = node_get(map, "write");
    mount->is_staged = sandbox_spec_mount_is_staged(map);
    if (!mount->is_staged && !node_bool(write, &mount->write, err))
        return node_fail(write, err, "expected true, false or staged");

    struct str example;
    if (!scope_fill_path(arena, &scope_example, at->text, &example, err) ||
        !path_fold(arena, (struct str){0}, at->text, &mount->at, err))
        return condition_blame(at, err);
    return !str_is(mount->at, "/") ||
           node_fail(at, err, "a mount cannot replace the job's root; use a folder like /data");
}

static bool load_mounts(struct arena *arena, const struct node *list, struct sandbox_spec *out,
                        struct error *err)
{
    if (list && !node_expect(list, NODE_LIST, err))
        return false;
    NODE_EACH (node, list) {
        if (out->mount_count == MOUNTS_MAX)
            return node_fail(node, err, "a job can have at most %d mounts", MOUNTS_MAX);
        struct mount *mount = ARENA_PUSH(arena, out->mounts, out->mount_count, err);
        if (!mount || !load_mount(arena, node, mount, err))
            return false;
        for (const struct mount *earlier = out->mounts; earlier < mount; earlier++)
            if (str_equal(earlier->at, mount->at))
                return node_fail(node, err, "two mounts are at %.*s; move one", STR_ARG(mount->at));
    }
    return true;
}

static bool load_isolation(const struct node *node, struct str *out, struct error *err)
{
    *out = node ? node->text : STR("container");
    return str_is_among(*out, "container gvisor microvm wasm") ||
           node_fail(node, err, "isolation must be container, gvisor, microvm or wasm");
}

static bool check_wasm(const struct node *map, struct str isolation, struct error *err)
{
    const struct node *module = node_get(map, "module");
    if (!str_is(isolation, "wasm"))
        return !module || node_fail(module, err, "a module needs isolation: wasm");
    NODE_EACH (node, map)
        if (str_is_among(node->key->text, "pins image") ||
            (str_is(node->key->text, "network") && node_first(node)))
            return node_fail(node->key, err, "isolation: wasm has no %.*s; remove it",
                             STR_ARG(node->key->text));
    return module || node_fail(node_get(map, "isolation"), err,
                               "isolation: wasm needs module: {file: NAME.wasm, sha256: DIGEST}");
}

static bool overlap(const struct mount *a, const struct mount *b)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str first, second;
    struct error ignored;
    return !host_path_fill(&arena, &a->host, &scope_example, &first, &ignored) ||
           !host_path_fill(&arena, &b->host, &scope_example, &second, &ignored) ||
           path_is_under(first, second) || path_is_under(second, first);
}

bool sandbox_spec_shares_files(const struct sandbox_spec *a, const struct sandbox_spec *b)
{
    for (size_t i = 0; i < a->mount_count; i++)
        for (size_t j = 0; j < b->mount_count; j++)
            if (overlap(&a->mounts[i], &b->mounts[j]))
                return true;
    return workdir_has_workspace(a->work) && workdir_has_workspace(b->work);
}

bool sandbox_spec_is_staged(const struct sandbox_spec *spec)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (spec->mounts[i].is_staged)
            return true;
    return false;
}

bool sandbox_spec_has_layer(const struct sandbox_spec *spec)
{
    return sandbox_spec_is_staged(spec) || workdir_has_workspace(spec->work);
}

bool sandbox_spec_writes_directly(const struct sandbox_spec *spec)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (spec->mounts[i].write)
            return true;
    return false;
}

struct str_list sandbox_spec_hide(const struct sandbox_spec *spec)
{
    return spec->hide;
}

bool sandbox_spec_is_contained(const struct sandbox_spec *spec)
{
    return spec->isolation.len > 0 && !sandbox_spec_writes_directly(spec) &&
           network_is_empty(spec->network) && !node_first(spec->secrets);
}

struct str sandbox_spec_isolation(const struct sandbox_spec *spec)
{
    return spec->isolation;
}

int64_t sandbox_spec_limit(const struct sandbox_spec *spec, const char *key)
{
    size_t i = 0;
    while (!str_is(str_from(limits[i].key), key))
        REQUIRE(++i < ARRAY_LEN(limits));
    return spec->limits[i];
}

/* Else a workspace could grow until no job can start in it. */
static bool check_workspace(const struct node *map, const struct sandbox_spec *spec,
                            struct error *err)
{
    return !workdir_has_workspace(spec->work) ||
           sandbox_spec_limit(spec, "disk") < sandbox_spec_limit(spec, "memory") ||
           node_fail(node_get(map, "workspace"), err,
                     "a workspace counts towards the job's memory, so `disk` must be less than "
                     "`memory`; lower the one or raise the other");
}

static bool load_keys(struct arena *arena, const struct parameter *parameters,
                      const struct node *map, struct sandbox_spec *spec, struct error *err)
{
    if (map && !node_expect_keys(map, SANDBOX_KEYS, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        const struct node *node = node_get(map, limits[i].key);
        spec->limits[i] = limits[i].fallback;
        if (!limits[i].read(node, &spec->limits[i], err))
            return false;
        if (spec->limits[i] > limits[i].ceiling)
            return node_fail(node, err, "%s can be %s at most", limits[i].key,
                             limits[i].ceiling_text);
    }
    spec->env = node_get(map, "env");
    return load_isolation(node_get(map, "isolation"), &spec->isolation, err) &&
           check_wasm(map, spec->isolation, err) && check_env(spec->env, err) &&
           network_load(arena, node_get(map, "network"), &spec->network, err) &&
           load_mounts(arena, node_get(map, "mounts"), spec, err) &&
           pins_load(arena, map, &spec->pins, err) && secret_use_load(map, &spec->secrets, err) &&
           workdir_load(arena, parameters, map, &spec->work, err) &&
           check_workspace(map, spec, err);
}

static bool load_hide(struct arena *arena, const struct node *list, struct str_list *out,
                      struct error *err)
{
    struct names globs = {0};
    const char *file = NULL; /* of the glob before, which may be a pack's */
    ONE_OR_EACH (node, list) {
        if (!node_expect(node, NODE_SCALAR, err))
            return false;
        const bool is_exception = str_starts(node->text, STR("!"));
        if (is_exception && (!file || strcmp(file, node->file) != 0))
            return node_fail(node, err, "an exception has to follow the glob that it is from");
        struct node plain = *node;
        plain.text = str_skip(node->text, is_exception);
        struct str glob;
        if (!path_glob_load(arena, &plain, &glob, err) ||
            (is_exception && !arena_printf(arena, &glob, err, "!%.*s", STR_ARG(glob))) ||
            !names_add(arena, &globs, glob, err))
            return false;
        file = node->file;
    }
    *out = names_list(globs);
    return true;
}

bool sandbox_spec_load(struct arena *arena, const struct parameter *parameters,
                       const struct node *owner, const struct sandbox_spec **out, struct error *err)
{
    struct sandbox_spec *spec = ARENA_NEW(arena, struct sandbox_spec, 1, err);
    *out = spec;
    return spec && load_keys(arena, parameters, node_get(owner, "sandbox"), spec, err) &&
           load_hide(arena, node_get(owner, "hide"), &spec->hide, err);
}

bool sandbox_spec_load_limits(struct arena *arena, const struct parameter *parameters,
                              const struct node *tool, const struct sandbox_spec **out,
                              struct error *err)
{
    const struct node *map = node_get(tool, "sandbox");
    struct sandbox_spec *spec = ARENA_NEW(arena, struct sandbox_spec, 1, err);
    *out = spec;
    if (!spec || !load_keys(arena, parameters, map, spec, err))
        return false;
    spec->isolation = STR("");
    if (!member_refuse(tool, "hide", "does nothing for a tool that starts no program; remove it",
                       err))
        return false;
    NODE_EACH (node, map)
        if (!str_is_among(node->key->text, REMOTE_KEYS))
            return node_fail(node->key, err,
                             "\"%.*s\" does nothing for a tool that starts no program; remove it",
                             STR_ARG(node->key->text));
    return true;
}

bool sandbox_spec_load_remote(struct arena *arena, const struct parameter *parameters,
                              const struct node *tool, const struct url *server,
                              const struct sandbox_spec **out, struct error *err)
{
    const struct node *network = node_get(node_get(tool, "sandbox"), "network");
    if (!sandbox_spec_load_limits(arena, parameters, tool, out, err))
        return false;
    NODE_EACH (node, network)
        if (node->kind != NODE_SCALAR)
            return node_fail(node, err, "a door is for programs; write host:port");
    if (server)
        return network_add_tunnel(arena, (*out)->network, server->host, (uint16_t)server->port,
                                  err);
    return node_first(network) ||
           node_fail(node_get(tool, "run"), err,
                     "the server is not fixed, so list those that it may be, as in sandbox: "
                     "{network: [api.example.org:443]}");
}

static void put_remote(struct buf *out, const struct sandbox_spec *spec)
{
    json_open(out, "sandbox", '{');
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (str_is_among(str_from(limits[i].key), REMOTE_KEYS))
            json_put_int(out, limits[i].member, spec->limits[i]);
    if (!network_is_empty(spec->network))
        network_put(out, spec->network);
    json_close(out, '}');
}

static bool put_mounts(struct arena *arena, struct buf *out, const struct sandbox_spec *spec,
                       bool staged_only, const struct scope *scope, struct error *err)
{
    json_open(out, "mounts", '[');
    for (size_t i = 0; i < spec->mount_count; i++) {
        const struct mount *mount = &spec->mounts[i];
        struct str host, at;
        if (staged_only && !mount->is_staged)
            continue;
        if (!host_path_fill(arena, &mount->host, scope, &host, err) ||
            !scope_fill(arena, scope, mount->at, &at, err))
            return fail(err, err->kind, "the tool has a mount that %s", err->text);
        json_open(out, NULL, '{');
        json_put_string(out, "host", host);
        json_put_string(out, "at", at);
        json_put_bool(out, "write", mount->write);
        if (mount->is_staged)
            json_put_bool(out, "staged", true);
        json_close(out, '}');
    }
    json_close(out, ']');
    if (sandbox_spec_is_staged(spec)) {
        json_open(out, "layer", '{');
        json_put_int(out, "expires_ms", LAYER_EXPIRES_MS);
        json_close(out, '}');
    }
    return true;
}

static bool put_hide(struct arena *arena, struct buf *out, struct str_list globs,
                     const struct scope *scope, struct error *err)
{
    if (globs.count == 0)
        return true;
    json_open(out, "hide", '[');
    for (size_t i = 0; i < globs.count; i++) {
        struct str glob;
        if (!scope_fill(arena, scope, globs.items[i], &glob, err))
            return fail(err, err->kind, "the tool hides a path that %s", err->text);
        json_put_string(out, NULL, glob);
    }
    json_close(out, ']');
    return true;
}

static void open_sandbox(struct buf *out, const struct sandbox_spec *spec)
{
    json_open(out, "sandbox", '{');
    json_put_string(out, "isolation", spec->isolation);
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (spec->limits[i])
            json_put_int(out, limits[i].member, spec->limits[i]);
}

bool sandbox_spec_put(struct arena *arena, struct buf *out, const struct sandbox_spec *spec,
                      const struct value *parameters, const struct scope *scope, struct error *err)
{
    if (spec->isolation.len == 0) {
        put_remote(out, spec);
        return true;
    }
    open_sandbox(out, spec);
    if (!put_mounts(arena, out, spec, false, scope, err) ||
        !put_hide(arena, out, spec->hide, scope, err))
        return false;
    secret_use_put(out, spec->secrets);
    if (!pins_put(arena, out, &spec->pins, scope, err) ||
        !workdir_put(arena, out, spec->work, parameters, scope, err))
        return false;
    network_put(out, spec->network);
    put_env(out, spec->env);
    json_close(out, '}');
    return true;
}

bool sandbox_spec_put_layers(struct arena *arena, struct buf *out, const struct sandbox_spec *spec,
                             const struct scope *scope, struct error *err)
{
    if (spec->isolation.len == 0) {
        put_remote(out, spec);
        return true;
    }
    /* The tool's limits are for its own work. The person is to see all that fits a report. */
    struct sandbox_spec listing = *spec;
    if (str_is(spec->isolation, "wasm")) /* which would need a module */
        listing.isolation = STR("container");
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        if (str_is(str_from(limits[i].key), "output"))
            listing.limits[i] = limits[i].ceiling;
        if (str_is(str_from(limits[i].key), "time"))
            listing.limits[i] = limits[i].fallback;
    }
    open_sandbox(out, &listing);
    if (!put_mounts(arena, out, spec, true, scope, err) ||
        !put_hide(arena, out, spec->hide, scope, err))
        return false;
    workdir_put_workspace(out, spec->work);
    json_put_raw(out, "network", STR("[]"));
    json_close(out, '}');
    return true;
}
