#include "warden/cli/cell/profile.h"

#include "common/embedded.h"
#include "common/io.h"
#include "common/regex.h"
#include "warden/hook/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AGENTS "warden/cli/cell/agents.yaml"

static bool load(struct arena *arena, const char *section, const struct node **out,
                 struct error *err)
{
    if (!node_parse(arena, AGENTS, embedded_find(STR(AGENTS)), out, err))
        return false;
    *out = node_get(*out, section);
    return true;
}

bool profile_find(struct arena *arena, const char *command, const struct node **out,
                  struct error *err)
{
    if (!load(arena, "agents", out, err))
        return false;
    *out = node_get(*out, basename(command));
    return true;
}

bool profile_model(struct arena *arena, const struct node *profile, const struct node **out,
                   struct error *err)
{
    const struct node *models = NULL, *names = node_get(profile, "models");
    if (!load(arena, "models", &models, err))
        return false;
    NODE_EACH (name, names) {
        *out = node_get(models, name->text.ptr);
        if (str_from(secure_getenv(node_get(*out, "key_variable")->text.ptr)).len)
            return true;
    }
    *out = node_get(models, names->first->text.ptr);
    return true;
}

static bool write_file(struct arena *arena, struct str folder, const char *name, struct str text,
                       struct error *err)
{
    struct str path, parent;
    return arena_printf(arena, &path, err, "%s/%s", folder.ptr, name) &&
           io_beside(arena, path.ptr, STR("."), &parent, err) &&
           io_make_folders(parent.ptr, 0700, err) &&
           io_write_file(path.ptr, text, 0600, IO_REPLACE, err);
}

/* In the agent's settings, beside what the profile has put there. */
static bool add_hook(struct arena *arena, struct cell_plan *plan, struct error *err)
{
    const struct hook_agent *agent = hook_agent_named(node_get(plan->profile, "hook")->text.ptr);
    const struct node *files = node_get(plan->profile, "files");
    struct str folder, settings, trust;
    struct hook_files texts = {.wait = "10m"}; /* for an approval */
    return io_sibling_program(arena, "warden-hook", &plan->hook, err) &&
           arena_printf(arena, &folder, err, CELL_HOME "/%s", agent->folder) &&
           arena_printf(arena, &settings, err, "%s/%s", agent->folder, agent->settings_file) &&
           arena_printf(arena, &trust, err, "%s/%s", agent->folder, agent->trust_file ?: "") &&
           node_text(node_get(files, settings.ptr), &texts.settings, err) &&
           node_text(node_get(files, trust.ptr), &texts.trust, err) &&
           hook_settings_add(arena, agent, STR(CELL_HOOK), folder, &texts, err) &&
           write_file(arena, plan->home, settings.ptr, texts.settings, err) &&
           (!agent->trust_file || write_file(arena, plan->home, trust.ptr, texts.trust, err));
}

static bool has_tool(const struct json *terms, const char *name)
{
    JSON_EACH (tool, json_get(terms, "tools"))
        if (str_is(tool->text, name))
            return true;
    return false;
}

/* So that the agent's commits are the person's. *out is zeroed if git has no such setting. */
static bool ask_git(struct arena *arena, const char *command, struct str *out, struct error *err)
{
    char value[256] = "";
    FILE *git = popen(command, "re"); // NOLINT(cert-env33-c): the command is fixed
    if (!git)
        return fail_errno(err, "cannot run %s", command);
    const struct str text = str_trim(str_from(fgets(value, sizeof value, git)));
    pclose(git);
    return !text.len || arena_copy(arena, text, out, err);
}

/* git cannot do without its settings, so they cannot be hidden. But they may hold a token: in a
 * remote's URL, a header, a helper's script or a setting named for it. *out stays zeroed if they
 * hold none. */
static bool without_credentials(struct arena *arena, const char *path, struct str *out,
                                struct error *err)
{
    static const char credential[] =
        "(?im)(?<=http://|https://)[^/\\s]+@|(?<=://)[^/\\s:@]*:[^/\\s]+@|"
        "[?&][\\w-]*token=[^&\\s\"]*|"
        "^[ \\t]*([\\w-]*(token|secret|password|api-?key)|(smtp)?pass)[ \\t]*=.*|"
        "\\b(extraheader[ \\t]*=|password[ \\t]*=|helper.*password=).*";
    const struct regex *pattern = NULL;
    struct str text, found = {0};
    if (!io_read_file(arena, path, MIB, &text, err) ||
        !regex_new(arena, str_from(credential), REGEX_MASK, &pattern, err))
        return false;
    CLEANUP(buf_release) struct buf clean = buf_with_limit(MIB);
    size_t at = 0;
    do {
        if (!regex_find_before(pattern, text, at, text.len, &found, err))
            return fail_context(err, "%s", path);
        const size_t end = found.ptr ? (size_t)(found.ptr - text.ptr) : text.len;
        buf_add(&clean, str_slice(text, at, end));
        at = end + found.len;
    } while (found.ptr);
    return clean.len == text.len || arena_copy_buf(arena, &clean, out, err);
}

/* The executor mounts a linked worktree's repository itself, where we can put no copy. */
static bool check_worktree(struct arena *arena, const char *git_file, struct error *err)
{
    struct str text, path, clean = {0};
    if (!io_read_file(arena, git_file, PATH_MAX, &text, &(struct error){0}) ||
        !str_starts(text, STR("gitdir: ")))
        return true;
    return arena_printf(arena, &path, err, "%.*s/../../config",
                        STR_ARG(str_trim(str_skip(text, STR("gitdir: ").len)))) &&
           io_beside(arena, git_file, path, &path, err) &&
           (access(path.ptr, F_OK) < 0 || without_credentials(arena, path.ptr, &clean, err)) &&
           (!clean.ptr ||
            fail(err, ERR_INVALID,
                 "the settings of this worktree's repository hold a credential, which "
                 "the agent would see; move it to a credential helper"));
}

static bool clean_git_settings(struct arena *arena, struct str run_folder, struct cell_plan *plan,
                               struct error *err)
{
    struct str git, path, clean = {0};
    if (!arena_printf(arena, &git, err, "%s/.git", plan->folder.ptr) ||
        !arena_printf(arena, &path, err, "%s/config", git.ptr))
        return false;
    CLEANUP(freep) char *real = realpath(path.ptr, NULL);
    if (!str_equal(path, str_from(real))) /* what a link leads to is not ours to show */
        return check_worktree(arena, git.ptr, err);
    return without_credentials(arena, path.ptr, &clean, err) &&
           (!clean.ptr ||
            (arena_printf(arena, &plan->git_settings, err, "%s/git-config", run_folder.ptr) &&
             write_file(arena, run_folder, "git-config", clean, err)));
}

bool profile_write_files(struct arena *arena, struct str run_folder, struct cell_plan *plan,
                         struct error *err)
{
    if (!arena_printf(arena, &plan->home, err, "%s/home", run_folder.ptr) ||
        !io_make_folders(plan->home.ptr, 0700, err) ||
        !ask_git(arena, "git config user.name 2>/dev/null", &plan->author, err) ||
        !ask_git(arena, "git config user.email 2>/dev/null", &plan->email, err) ||
        !clean_git_settings(arena, run_folder, plan, err))
        return false;
    NODE_EACH (file, node_get(plan->profile, "files"))
        if (!write_file(arena, plan->home, file->key->text.ptr, file->text, err))
            return false;
    const bool is_recorded =
        plan->warden_url && node_get(plan->profile, "hook") && has_tool(plan->terms, "shell");
    return !is_recorded || add_hook(arena, plan, err);
}
