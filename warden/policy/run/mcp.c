#include "warden/policy/run/mcp.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/text.h"
#include "warden/policy/run/argv.h"
#include "warden/policy/run/body.h"
#include "warden/policy/run/credential.h"
#include "warden/policy/run/kind.h"
#include "warden/policy/run/target.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

#define PIN_PREFIX "sha256:"
enum { SERVER_NAME_BYTES = 64, TOOL_NAME_BYTES = 128, MOST_CALLS = 10000 };

struct mcp_server {
    struct argv argv; /* or else: */
    struct target target;
    struct credential credential;

    struct str name;
    const struct sandbox_spec *sandbox;
    int64_t idle_ms, calls, per_ms;
};

struct mcp_servers {
    struct mcp_server *items;
    struct str_list names;
};

struct mcp_run {
    const struct mcp_server *server;
    struct str tool, pin;
    const struct body *arguments; /* NULL: the parameters as they are */
};

/* One instance serves many calls, so nothing of a call can go into its declaration. */
static const struct parameter no_parameters = {.type = &type_object};
static const struct value no_values = {.declared = &no_parameters};

static bool load_local(struct arena *arena, const struct node *map, struct mcp_server *server,
                       struct error *err)
{
    const struct node *command = node_get(map, "command"), *sandbox = node_get(map, "sandbox");
    if (command->kind != NODE_LIST)
        return node_fail(command, err, "expected a program and its words, as in [node, main.js]");
    return member_refuse(map, "auth ca",
                         "is for a server with a url; give this one a door in sandbox.network",
                         err) &&
           argv_load(arena, &no_parameters, command, &server->argv, err) &&
           sandbox_spec_load(arena, &no_parameters, map, &server->sandbox, err) &&
           (!sandbox_spec_is_staged(server->sandbox) ||
            node_fail(node_get(sandbox, "mounts"), err,
                      "a server cannot have a staged mount, since changes are staged when a job "
                      "ends, and a server goes on running")) &&
           member_refuse(
               sandbox, "workspace outputs",
               "is not for a server, whose /work is its own and lasts as long as it runs; "
               "to keep files, mount a folder with write: true",
               err);
}

static bool load_remote(struct arena *arena, const struct node *map, struct mcp_server *server,
                        struct error *err)
{
    const struct node *url = node_get(map, "url");
    if (!target_load(arena, &no_parameters, map, &server->target, err) ||
        !credential_load(arena, map, &server->credential, err))
        return false;
    if (!server->target.origin)
        return node_fail(url, err, "a server's host has to be fixed");
    return credential_check_url(map, url->text, err) &&
           sandbox_spec_load_remote(arena, &no_parameters, map, server->target.origin,
                                    &server->sandbox, err);
}

static bool load_span(const struct node *node, int64_t *ms, struct error *err)
{
    return node_duration(node, ms, err) &&
           (*ms <= DAY_MS || node_fail(node, err, "this can be 24h at most"));
}

static bool load_server(struct arena *arena, const struct node *map, struct mcp_server *server,
                        struct error *err)
{
    *server = (struct mcp_server){
        .name = map->key->text, .idle_ms = 10 * MINUTE_MS, .calls = 600, .per_ms = MINUTE_MS};
    if (!str_is_name(server->name, "_-", SERVER_NAME_BYTES))
        return node_fail(map->key, err, "a server's name is 1 to %d of A-Za-z0-9_-",
                         SERVER_NAME_BYTES);
    if (!node_expect_keys(map, "command url auth ca sandbox hide idle rate", err))
        return false;
    const struct node *rate = node_get(map, "rate"), *calls = NULL;
    const bool is_remote = node_get(map, "url") != NULL;
    if (is_remote == (node_get(map, "command") != NULL))
        return node_fail(map->key, err, "a server needs exactly one of \"command\" and \"url\"");
    if (rate &&
        !(node_expect_keys(rate, "calls per", err) && node_require(rate, "calls", &calls, err)))
        return false;
    return node_int(calls, 1, MOST_CALLS, &server->calls, err) &&
           load_span(node_get(rate, "per"), &server->per_ms, err) &&
           load_span(node_get(map, "idle"), &server->idle_ms, err) &&
           (is_remote ? load_remote : load_local)(arena, map, server, err);
}

bool mcp_servers_load(struct arena *arena, const struct node *map, const struct mcp_servers **out,
                      struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    const size_t count = map ? map->count : 0;
    struct mcp_servers *servers = ARENA_NEW(arena, struct mcp_servers, 1, err);
    struct mcp_server *server = ARENA_NEW(arena, struct mcp_server, count, err);
    struct str *name = ARENA_NEW(arena, struct str, count, err);
    if (!servers || !server || !name)
        return false;
    *servers = (struct mcp_servers){server, {name, count}};
    *out = servers;
    NODE_EACH (node, map) {
        *name++ = node->key->text;
        if (!load_server(arena, node, server++, err))
            return false;
    }
    return true;
}

bool mcp_servers_find(const struct mcp_servers *servers, const struct node *name,
                      const struct mcp_server **out, struct error *err)
{
    if (!node_expect(name, NODE_SCALAR, err))
        return false;
    for (size_t i = 0; i < servers->names.count; i++)
        if (str_equal(servers->names.items[i], name->text)) {
            *out = &servers->items[i];
            return true;
        }
    if (servers->names.count)
        node_fail_unknown(name, "server", servers->names, err);
    else
        (void)node_fail(name, err, "there is no server; declare it under the file's \"servers\"");
    return false;
}

static bool is_pin(struct str text)
{
    const struct str hex = str_skip(text, sizeof PIN_PREFIX - 1);
    bool sound = str_starts(text, STR(PIN_PREFIX)) && hex.len == 2 * (size_t)DIGEST_BYTES;
    for (size_t i = 0; i < hex.len; i++)
        sound = sound && str_has(STR("0123456789abcdef"), hex.ptr[i]);
    return sound;
}

static bool load_mcp(struct arena *arena, const struct parameter *parameters,
                     const struct node *map, void *self, struct error *err)
{
    struct mcp_run *run = self;
    const struct node *tool = NULL, *pin = NULL, *arguments = node_get(map, "arguments");
    if (!node_require(map, "tool", &tool, err) || !node_text(tool, &run->tool, err) ||
        !node_require(map, "pin", &pin, err) || !node_text(pin, &run->pin, err))
        return false;
    if (!run->tool.len || run->tool.len > TOOL_NAME_BYTES || text_has_control(run->tool))
        return node_fail(tool, err, "expected the name that the server has for the tool");
    if (!is_pin(run->pin))
        return node_fail(pin, err,
                         "expected " PIN_PREFIX " and 64 hex digits, as `warden mcp import` "
                         "prints them");
    return !arguments || (node_expect(arguments, NODE_MAP, err) &&
                          body_load(arena, parameters, arguments, &run->arguments, err));
}

bool mcp_bind(void *self, const struct mcp_servers *servers, const struct node *tool,
              const struct sandbox_spec **out, struct error *err)
{
    struct mcp_run *run = self;
    const struct node *name = NULL;
    if (!node_require(node_get(tool, "run"), "server", &name, err) ||
        !mcp_servers_find(servers, name, &run->server, err))
        return false;
    *out = run->server->sandbox;
    return member_refuse(tool, "sandbox hide",
                         "is the server's, for all of its tools; move it there", err);
}

static bool put_server(struct arena *arena, struct buf *out, const struct mcp_server *server,
                       const struct scope *scope, struct error *err)
{
    struct str url;
    json_put_string(out, "mcp_server", server->name);
    json_put_int(out, "idle_ms", server->idle_ms);
    json_open(out, "rate", '{');
    json_put_int(out, "calls", server->calls);
    json_put_int(out, "per_ms", server->per_ms);
    json_close(out, '}');
    if (!server->target.origin)
        return argv_put(arena, out, &server->argv, &no_values, scope, err);
    if (!target_fill(arena, &server->target, &no_values, scope, &url, err))
        return false;
    json_put_string(out, "url", url);
    credential_put(out, &server->credential);
    return true;
}

static bool put_mcp(struct arena *arena, struct buf *out, const void *self,
                    const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct mcp_run *run = self;
    if (!put_server(arena, out, run->server, scope, err))
        return false;
    json_put_string(out, "tool", run->tool);
    json_put_string(out, "pin", run->pin);
    json_put_key(out, STR("arguments"));
    if (run->arguments)
        return body_put(arena, out, run->arguments, parameters, scope, err);
    value_put(out, NULL, parameters);
    return true;
}

bool mcp_put_listing(struct arena *arena, struct buf *out, const struct mcp_server *server,
                     const struct scope *scope, struct error *err)
{
    json_open(out, "run", '{');
    json_put_text(out, "kind", kind_mcp.name);
    json_put_bool(out, "list", true);
    if (!put_server(arena, out, server, scope, err))
        return false;
    json_close(out, '}');
    return sandbox_spec_put(arena, out, server->sandbox, &no_values, scope, err);
}

static const struct url *server_of_mcp(const void *self)
{
    return ((const struct mcp_run *)self)->server->target.origin;
}

const struct run_kind kind_mcp = {
    .name = "mcp",
    .keys = "kind server tool pin arguments",
    .size = sizeof(struct mcp_run),
    .load = load_mcp,
    .put = put_mcp,
    .server = server_of_mcp,
};
