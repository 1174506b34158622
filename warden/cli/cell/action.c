/* The action that is a cell. */
#include "common/door.h"
#include "common/path_walk.h"
#include "common/text.h"
#include "warden/cli/cell/cell.h"
#include "warden/cli/cell/record.h"
#include "warden/policy/cell_spec.h"
#include "warden/policy/command/command.h"
#include "warden/policy/names.h"
#include "warden/policy/set/writable_check.h"
#include "warden/policy/syntax/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WARDEN_DOOR "http://127.0.0.1:8480"
#define MODEL_DOOR "http://127.0.0.1:8481"
_Static_assert(CELL_WARDEN_PORT == 8480 && CELL_MODEL_PORT == 8481, "also in agents.yaml");
#define NO_OUTPUT_LIMIT (INT64_C(1) << 56)

/* JSON would carry other bytes than those that were typed. */
static bool check_text(const char *what, struct str text, struct error *err)
{
    return text_is_utf8(text) || fail(err, ERR_INVALID, "%s is not UTF-8", what);
}

static bool put_run(struct buf *out, const struct cell_plan *plan, struct error *err)
{
    json_open(out, "run", '{');
    json_put_text(out, "kind", plan->has_terminal ? "terminal" : "command");
    if (plan->has_terminal)
        json_open(out, "words", '[');
    else
        command_open_words(out);
    for (size_t i = 0; plan->command[i]; i++) {
        const struct str word = i ? str_from(plan->command[i]) : plan->program.path;
        if (!check_text("the command", word, err))
            return false;
        json_put_string(out, NULL, word);
    }
    if (plan->has_terminal)
        json_close(out, ']');
    else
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
    const struct str_list paths = plan->flags.inputs;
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

/* The first value that a variable is given is the one that counts. */
struct variables {
    struct arena *arena;
    struct buf *out;
    struct names names;
};

static bool put_variable(struct variables *variables, struct str name, struct str value,
                         struct error *err)
{
    if (!value.ptr || str_list_has(names_list(variables->names), name))
        return true;
    json_put_key(variables->out, name);
    json_put_string(variables->out, NULL, value);
    return names_add(variables->arena, &variables->names, name, err);
}

static bool put_given(struct variables *variables, const struct cell_plan *plan, struct error *err)
{
    const struct json *declared = json_get(json_get(plan->terms, "sandbox"), "env");
    JSON_EACH (member, declared)
        if (!put_variable(variables, member->key, member->text, err))
            return false;
    for (size_t i = 0; i < plan->flags.variables.count; i++) {
        struct str name, value;
        if (!str_cut(plan->flags.variables.items[i], '=', &name, &value) ||
            !str_is_name(name, "_", 128))
            return fail(err, ERR_INVALID, "--env takes NAME=VALUE, with a name of A-Z a-z 0-9 _");
        if (json_find(declared, name))
            return fail(err, ERR_INVALID, "--env cannot set %.*s, since the rules do",
                        STR_ARG(name));
        if (str_list_has(names_list(variables->names), name))
            return fail(err, ERR_INVALID, "--env sets %.*s twice", STR_ARG(name));
        if (!check_text("the value of an --env", value, err) ||
            !put_variable(variables, name, value, err))
            return false;
    }
    return true;
}

static bool put_env(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                    struct error *err)
{
    const char *model = plan->has_model ? MODEL_DOOR : NULL, *key = model ? DOOR_PLACEHOLDER : NULL;
    const struct {
        const char *name, *value;
    } ours[] = {
        {"WARDEN_URL", plan->warden_url ? WARDEN_DOOR : NULL},
        {"WARDEN_AGENT", plan->agent.ptr},
        {"WARDEN_SESSION", plan->session.ptr},
        {"WARDEN_MODEL_URL", model},
        {"ANTHROPIC_BASE_URL", model},
        {"ANTHROPIC_API_KEY", key},
        {"OPENAI_BASE_URL", model},
        {"OPENAI_API_KEY", key},
        {"GOOGLE_GEMINI_BASE_URL", model},
        {"GEMINI_API_KEY", key},
        {"PYTHONUNBUFFERED", "1"},
        {"GIT_AUTHOR_NAME", plan->author.ptr},
        {"GIT_AUTHOR_EMAIL", plan->email.ptr},
        {"GIT_COMMITTER_NAME", plan->author.ptr},
        {"GIT_COMMITTER_EMAIL", plan->email.ptr},
        /* Not the person's own: only what every terminal can do gets through to theirs. */
        {"TERM", plan->has_terminal ? "xterm-256color" : NULL},
        {"COLORTERM", plan->has_terminal ? secure_getenv("COLORTERM") : NULL},
        {"NO_COLOR", plan->has_terminal ? secure_getenv("NO_COLOR") : NULL},
    };
    struct variables variables = {.arena = arena, .out = out};
    json_open(out, "env", '{');
    if (!put_given(&variables, plan, err))
        return false;
    NODE_EACH (each, node_get(plan->profile, "env"))
        if (!put_variable(&variables, each->key->text, each->text, err))
            return false;
    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        if (!put_variable(&variables, str_from(ours[i].name), str_from(ours[i].value), err))
            return false;
    json_close(out, '}');
    return true;
}

void cell_put_mount(struct buf *out, struct str host, struct str at, bool is_staged)
{
    if (!host.len)
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "host", host);
    json_put_string(out, "at", at);
    json_put_bool(out, "staged", is_staged);
    json_close(out, '}');
}

static bool is_declared(const struct json *mounts, struct str path)
{
    JSON_EACH (mount, mounts)
        if (path_is_under(path, json_get_string(mount, "at")))
            return true;
    return false;
}

static void put_mounts(struct buf *out, const struct cell_plan *plan)
{
    const struct json *declared = json_get(json_get(plan->terms, "sandbox"), "mounts");
    const struct cell_program *program = &plan->program;
    json_open(out, "mounts", '[');
    JSON_EACH (mount, declared)
        json_put_value(out, NULL, mount);
    for (size_t i = 0; i < program->mount_count; i++)
        if (!is_declared(declared, program->mounts[i].at))
            cell_put_mount(out, program->mounts[i].host, program->mounts[i].at, false);
    cell_put_mount(out, plan->folder, STR("/work"), true);
    cell_put_mount(out, plan->home, STR(CELL_HOME), true);
    cell_put_mount(out, plan->hook, STR(CELL_HOOK), false);
    json_close(out, ']');
    if (program->folder_count)
        json_put_strings(out, "path", (struct str_list){program->folders, program->folder_count});
}

void cell_put_layer(struct buf *out, const struct json *terms, int64_t expires_ms)
{
    json_open(out, "layer", '{');
    json_put_int(out, "expires_ms", expires_ms);
    json_close(out, '}');
    json_open(out, "hide", '[');
    JSON_EACH (glob, json_get(json_get(terms, "staging"), "hide"))
        json_put_value(out, NULL, glob);
    JSON_EACH (glob, json_get(json_get(terms, "sandbox"), "hide"))
        json_put_value(out, NULL, glob);
    json_close(out, ']');
}

static bool put_sandbox(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                        struct error *err)
{
    json_open(out, "sandbox", '{');
    json_put_string(out, "isolation", plan->isolation);
    json_put_int(out, "time_ms", plan->time_ms);
    json_put_int(out, "memory", plan->memory);
    json_put_int(out, "processes", plan->processes);
    json_put_int(out, "disk", plan->disk);
    json_put_int(out, "output", NO_OUTPUT_LIMIT);
    /* All the rest, so that a restriction which we do not know refuses the job. */
    JSON_EACH (member, json_get(plan->terms, "sandbox"))
        if (!str_is_among(member->key,
                          "isolation time_ms memory processes disk output mounts network env") &&
            !(plan->folder.len && str_is(member->key, "hide")))
            json_put_value(out, member->key.ptr, member);
    put_mounts(out, plan);
    if (plan->folder.len) {
        cell_put_layer(out, plan->terms, RECORD_KEPT_MS);
        json_put_bool(out, "durable", true);
        json_put_string(out, "work_alias", plan->folder);
    }
    if (!put_inputs(arena, out, plan, err) || !put_env(arena, out, plan, err) ||
        !cell_put_network(arena, out, plan, err))
        return false;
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
    if (!check_text("the current folder's path", plan->folder, err) ||
        !put_run(&action, plan, err) || !put_sandbox(arena, &action, plan, err))
        return false;
    json_close(&action, '}');
    return arena_copy_buf(arena, &action, out, err) || fail_context(err, "the command");
}
