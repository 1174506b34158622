#include "common/door.h"
#include "common/host.h"
#include "common/json.h"
#include "common/path_walk.h"
#include "common/text.h"
#include "warden/cli/cell/cell.h"
#include "warden/policy/command/command.h"
#include "warden/policy/policy.h"
#include "warden/policy/set/writable_check.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/syntax/url.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WARDEN_PORT = 8480, MODEL_PORT = 8481 };
#define WARDEN_DOOR "http://127.0.0.1:8480"
#define MODEL_DOOR "http://127.0.0.1:8481"
#define NO_OUTPUT_LIMIT (INT64_C(1) << 56)

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

/* JSON would carry other bytes than those that were typed. */
static bool check_text(const char *what, struct str text, struct error *err)
{
    return text_is_utf8(text) || fail(err, ERR_INVALID, "%s is not UTF-8", what);
}

static bool put_run(struct buf *out, char *const *command, struct error *err)
{
    json_open(out, "run", '{');
    json_put_text(out, "kind", "command");
    command_open_words(out);
    for (char *const *word = command; *word; word++) {
        if (!check_text("the command", str_from(*word), err))
            return false;
        json_put_text(out, NULL, *word);
    }
    command_close_words(out);
    json_close(out, '}');
    return true;
}

/* The executor is given the path that the link leads to, and would not know of it. */
static bool check_link(void *context, const char *link, struct error *err)
{
    const struct config *config = context;
    const struct str folder = {link, (size_t)(strrchr(link, '/') - link)};
    const struct str_list mounts = config_list(config, "executor.mounts");
    char real[PATH_MAX];
    for (size_t i = 0; i < mounts.count; i++)
        if (folder.len && realpath(mounts.items[i].ptr, real) &&
            path_is_under(folder, str_from(real)))
            return fail(err, ERR_INVALID,
                        "a job could have made the symbolic link %s in executor.mounts; name its "
                        "target instead",
                        link);
    CLEANUP(rules_freep) struct rules *rules = NULL;
    const char *file = config_text(config, "rules");
    return !file || (rules_load(file, &rules, err) &&
                     writable_check_link(rules, str_from(link), folder, err));
}

/* Under the name that it was given by, even if that is a link's. */
static bool put_input(struct arena *arena, struct buf *out, const struct config *config,
                      struct str path, struct str *name, struct error *err)
{
    const struct path_walk_steps steps = {.follow = check_link, .context = (void *)config};
    char host[PATH_MAX];
    if (access(path.ptr, F_OK) < 0)
        return fail_errno(err, "--input %s", path.ptr);
    if (!path_walk(path.ptr, steps, host, err))
        return fail_context(err, "--input %s", path.ptr);
    struct str stack, bare = path;
    while (str_ends(bare, STR("/")))
        bare.len--;
    if (!check_text("the path of an --input", str_from(host), err) ||
        !arena_copy(arena, bare, &bare, err) ||
        !arena_printf(arena, &stack, err, "%s/.warden/keys", host))
        return false;
    if (access(stack.ptr, F_OK) == 0)
        return fail(err, ERR_INVALID,
                    "--input %s holds .warden, with the keys of `warden dev`; name what the agent "
                    "needs instead",
                    path.ptr);
    const struct str last = str_from(basename(bare.ptr));
    if (!arena_copy(arena, str_is_among(last, ". ..") ? str_from(basename(host)) : last, name, err))
        return false;
    json_open(out, NULL, '{');
    json_put_string(out, "name", *name);
    json_put_text(out, "host", host);
    json_close(out, '}');
    return true;
}

static bool put_inputs(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                       struct error *err)
{
    const struct str_list paths = plan->inputs;
    if (paths.count == 0)
        return true;
    struct str *names = ARENA_NEW(arena, struct str, paths.count, err);
    if (!names)
        return false;
    json_open(out, "inputs", '[');
    for (size_t i = 0; i < paths.count; i++) {
        if (!put_input(arena, out, plan->config, paths.items[i], &names[i], err))
            return false;
        if (str_list_has((struct str_list){names, i}, names[i]))
            return fail(err, ERR_INVALID, "two inputs would be /work/%s; rename one", names[i].ptr);
    }
    json_close(out, ']');
    return true;
}

/* Whether one of the first `count` of the operator's variables has this name. */
static bool is_given(const struct cell_plan *plan, size_t count, struct str name)
{
    for (size_t i = 0; i < count; i++) {
        const struct str pair = plan->variables.items[i];
        if (str_equal(str_slice(pair, 0, str_find(pair, STR("="))), name))
            return true;
    }
    return false;
}

static bool put_env(struct buf *out, const struct cell_plan *plan, struct error *err)
{
    const char *model = plan->model_url ? MODEL_DOOR : NULL, *key = model ? DOOR_PLACEHOLDER : NULL;
    const struct {
        const char *name, *value;
    } ours[] = {
        {"WARDEN_URL", WARDEN_DOOR},
        {"WARDEN_AGENT", plan->agent.ptr},
        {"WARDEN_SESSION", plan->session.ptr},
        {"WARDEN_MODEL_URL", model},
        {"ANTHROPIC_BASE_URL", model},
        {"ANTHROPIC_API_KEY", key},
        {"OPENAI_BASE_URL", model},
        {"OPENAI_API_KEY", key},
        {"PYTHONUNBUFFERED", "1"},
    };
    json_open(out, "env", '{');
    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        if (ours[i].value && !is_given(plan, plan->variables.count, str_from(ours[i].name)))
            json_put_text(out, ours[i].name, ours[i].value);
    for (size_t i = 0; i < plan->variables.count; i++) {
        struct str name, value;
        if (!str_cut(plan->variables.items[i], '=', &name, &value) || !str_is_name(name, "_", 128))
            return fail(err, ERR_INVALID, "--env takes NAME=VALUE, with a name of A-Z a-z 0-9 _");
        if (is_given(plan, i, name))
            return fail(err, ERR_INVALID, "--env sets %.*s twice", STR_ARG(name));
        if (!check_text("the value of an --env", value, err))
            return false;
        json_put_key(out, name);
        json_put_string(out, NULL, value);
    }
    json_close(out, '}');
    return true;
}

/* The operator named this host, so what it stands for now is granted even if that is private. */
static void put_addresses(struct buf *out, const char *host)
{
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return;
    json_open(out, "addresses", '[');
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char bare[INET6_ADDRSTRLEN], address[INET6_ADDRSTRLEN + 2];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, bare, sizeof bare, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        snprintf(address, sizeof address, each->ai_family == AF_INET6 ? "[%s]" : "%s", bare);
        json_put_text(out, NULL, address);
    }
    json_close(out, ']');
}

static bool put_ca(struct buf *out, const char *what, const char *path, struct error *err)
{
    CLEANUP(freep) char *real = path ? realpath(path, NULL) : NULL;
    if (path && !real)
        return fail_errno(err, "%s %s", what, path);
    json_put_optional(out, "ca", str_from(real));
    return true;
}

/* Leaves the door's object open. */
static bool open_door(struct arena *arena, struct buf *out, int port, const char *what,
                      const char *to, struct error *err)
{
    struct url url;
    if (!url_parse(arena, str_from(to), &url, err))
        return fail(err, err->kind, "%s %s", what, err->text);
    if (!str_is_among(url.scheme, "https http") || strpbrk(to, "?#"))
        return fail(err, ERR_INVALID, "%s must be an https or http URL with no query", what);
    if (!arena_copy(arena, url.host, &url.host, err))
        return false;
    json_open(out, NULL, '{');
    json_put_int(out, "door", port);
    json_put_string(out, "to", url.text);
    if (!host_is_address(url.host))
        put_addresses(out, url.host.ptr);
    return true;
}

static void put_auth(struct buf *out, const char *secret, const char *header)
{
    json_open(out, "auth", '{');
    json_put_text(out, "secret", secret);
    json_put_optional(out, "header", str_from(header));
    json_close(out, '}');
}

static bool put_warden_door(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                            struct error *err)
{
    if (!open_door(arena, out, WARDEN_PORT, "the setting `url`", plan->warden_url, err) ||
        !put_ca(out, "the setting `tls.ca`,", plan->warden_ca, err))
        return false;
    put_auth(out, CELL_WARDEN_SECRET, NULL);
    json_put_raw(out, "paths", STR("[\"/v1/requests\",\"/v1/tools\",\"/mcp\"]"));
    json_close(out, '}');
    return true;
}

static bool check_model(const struct cell_plan *plan, struct error *err)
{
    const bool has_key = plan->key_file || plan->key_variable;
    if (!plan->model_url && (has_key || plan->model_ca))
        return fail(err, ERR_INVALID, "the flags for a model need --model-url");
    if (plan->key_file && plan->key_variable)
        return fail(err, ERR_INVALID, "give --model-key-file or --model-key-env, not both");
    if (plan->key_header && !has_key)
        return fail(err, ERR_INVALID,
                    "--model-key-header needs --model-key-file or --model-key-env");
    if (plan->key_header && !str_is_name(str_from(plan->key_header), "_-", 64))
        return fail(err, ERR_INVALID, "--model-key-header takes a header's name, like x-api-key");
    return !plan->key_variable || str_is_name(str_from(plan->key_variable), "_", 128) ||
           fail(err, ERR_INVALID, "--model-key-env takes the name of a variable, not its value");
}

static bool put_model_door(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                           struct error *err)
{
    if (!plan->model_url)
        return true;
    if (!open_door(arena, out, MODEL_PORT, "--model-url", plan->model_url, err) ||
        !put_ca(out, "--model-ca", plan->model_ca, err))
        return false;
    const bool is_bearer = str_is_caseless(str_from(plan->key_header), "Authorization");
    if (plan->key_file || plan->key_variable)
        put_auth(out, CELL_MODEL_SECRET, is_bearer ? NULL : plan->key_header);
    json_close(out, '}');
    return true;
}

static bool put_sandbox(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                        struct error *err)
{
    if (!str_is_among(str_from(plan->isolation), "container gvisor microvm"))
        return fail(err, ERR_INVALID, "--isolation takes container, gvisor or microvm");
    json_open(out, "sandbox", '{');
    json_put_text(out, "isolation", plan->isolation);
    json_put_int(out, "time_ms", plan->time_ms);
    json_put_int(out, "memory", plan->memory);
    json_put_int(out, "processes", plan->processes);
    json_put_int(out, "disk", plan->disk);
    json_put_int(out, "output", NO_OUTPUT_LIMIT);
    if (!put_inputs(arena, out, plan, err) || !put_env(out, plan, err))
        return false;
    json_open(out, "network", '[');
    if (!put_warden_door(arena, out, plan, err) || !put_model_door(arena, out, plan, err))
        return false;
    json_close(out, ']');
    json_close(out, '}');
    return true;
}

bool cell_write_action(struct arena *arena, const struct cell_plan *plan, struct str *out,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf action = buf_with_limit(MIB);
    json_open(&action, NULL, '{');
    json_put_string(&action, "agent", plan->agent);
    json_put_string(&action, "session", plan->session);
    if (!check_model(plan, err) || !put_run(&action, plan->command, err) ||
        !put_sandbox(arena, &action, plan, err))
        return false;
    json_close(&action, '}');
    return arena_copy_buf(arena, &action, out, err) || fail_context(err, "the command");
}
