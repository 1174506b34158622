#include "warden/cli/cell/profile.h"

#include "common/embedded.h"
#include "common/io.h"
#include "warden/hook/settings.h"

#include <stdlib.h>
#include <string.h>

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

bool profile_write_files(struct arena *arena, struct str run_folder, struct cell_plan *plan,
                         struct error *err)
{
    if (!arena_printf(arena, &plan->home, err, "%s/home", run_folder.ptr) ||
        !io_make_folders(plan->home.ptr, 0700, err) ||
        !ask_git(arena, "git config user.name 2>/dev/null", &plan->author, err) ||
        !ask_git(arena, "git config user.email 2>/dev/null", &plan->email, err))
        return false;
    NODE_EACH (file, node_get(plan->profile, "files"))
        if (!write_file(arena, plan->home, file->key->text.ptr, file->text, err))
            return false;
    const bool is_recorded =
        plan->warden_url && node_get(plan->profile, "hook") && has_tool(plan->terms, "shell");
    return !is_recorded || add_hook(arena, plan, err);
}
