/* warden hook - ask before each tool call of a coding agent, and put that into its settings. */
#include "warden/hook/hook.h"
#include "common/config.h"
#include "common/io.h"
#include "warden/cli/commands.h"
#include "warden/hook/paths.h"
#include "warden/hook/plain_http.h"
#include "warden/hook/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTINGS_MAX_BYTES (16 * MIB)

static void release_config(void *config)
{
    config_free(config);
}

static bool find_server(struct arena *arena, const char *config_path, struct hook_server *out,
                        struct error *err)
{
    struct config *config = NULL;
    if (!config_load(config_path, &config, err) || !arena_own(arena, release_config, config, err) ||
        !config_require(config, "url", &out->url, err))
        return false;
    out->token = config_text(config, "agent_token"); /* in a cell, the door adds it */
    out->ca_file = config_text(config, "tls.ca");
    out->send = plain_http_reaches(out->url) ? plain_http_send : http_send;
    return true;
}

static int answer(int argc, char **argv)
{
    return hook_run(argc, argv, find_server);
}

static const char install_usage[] =
    "usage: warden hook install [claude-code|codex|gemini]... [--wait TIME] [--tool NAME]...\n"
    "\n"
    "Adds the hook to your settings of those coding agents, or of each one that has a settings\n"
    "folder, and keeps all else in them. A second run replaces what the first one added.\n"
    "\n"
    "  --wait TIME   how long a call waits for a person, or 0; default: 45s\n"
    "  --tool NAME   ask for this tool of the agent's under its own name\n"
    "\n"
    "Example: warden hook install claude-code --wait 10m";

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && value[0] ? value : NULL;
}

/* Spelled as Codex does, which resolves links only in a folder that it was given. */
static bool find_folder(struct arena *arena, const struct hook_agent *agent, struct str *out,
                        struct error *err)
{
    const char *given = variable(agent->folder_variable);
    if (given)
        return paths_resolve(arena, str_from(given), out, err);
    struct str home = str_from(variable(agent->home_variable) ?: variable("HOME"));
    if (!str_starts(home, STR("/")))
        return fail(err, ERR_INVALID, "HOME is not set to an absolute path");
    while (str_ends(home, STR("/")))
        home.len--;
    return arena_printf(arena, out, err, "%.*s/%s", STR_ARG(home), agent->folder);
}

/* A link to it stays a link, as people keep such files in a repository. */
struct settings_file {
    struct str path, text;
    mode_t mode;
};

static bool load(struct arena *arena, struct str folder, const char *name,
                 struct settings_file *out, struct error *err)
{
    struct stat file;
    *out = (struct settings_file){.mode = 0600};
    if (!name)
        return true;
    if (!paths_join(arena, folder, str_from(name), &out->path, err) ||
        !paths_resolve(arena, out->path, &out->path, err))
        return false;
    if (stat(out->path.ptr, &file) != 0)
        return errno == ENOENT || fail_errno(err, "cannot read %s", out->path.ptr);
    out->mode = file.st_mode & 0777;
    return io_read_file(arena, out->path.ptr, SETTINGS_MAX_BYTES, &out->text, err);
}

static bool save(const struct settings_file *file, struct str text, struct error *err)
{
    return str_equal(file->text, text) ||
           io_write_file(file->path.ptr, text, file->mode, IO_REPLACE, err);
}

static bool install_one(struct arena *arena, const struct hook_agent *agent, struct str folder,
                        const struct hook_flags *flags, struct error *err)
{
    struct str program;
    struct settings_file settings, trust;
    if (!io_sibling_program(arena, "warden-hook", &program, err) ||
        !load(arena, folder, agent->settings_file, &settings, err) ||
        !load(arena, folder, agent->trust_file, &trust, err))
        return false;
    struct hook_files files = {
        settings.text, trust.text, flags->wait, {flags->tools.items, flags->tools.count}};
    if (!hook_settings_add(arena, agent, program, folder, &files, err) ||
        !io_make_folders(folder.ptr, 0700, err) || !save(&trust, files.trust, err) ||
        !save(&settings, files.settings, err))
        return false;
    printf("%s: the hook is in %s.\n", agent->title, settings.path.ptr);
    if (agent->trust_file)
        printf("    It is marked as trusted in %s.\n", trust.path.ptr);
    if (agent->caution)
        printf("    %s\n", agent->caution);
    return true;
}

static bool install_all(char **names, const struct hook_flags *flags, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * SETTINGS_MAX_BYTES);
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(hook_agents); i++) {
        struct str folder;
        if (!find_folder(&arena, &hook_agents[i], &folder, err))
            return false;
        bool is_wanted = !names[0] && access(folder.ptr, F_OK) == 0;
        for (char **name = names; *name; name++)
            is_wanted = is_wanted || hook_agent_named(*name) == &hook_agents[i];
        if (is_wanted && !install_one(&arena, &hook_agents[i], folder, flags, err))
            return false;
        count += is_wanted;
    }
    return count > 0 || fail(err, ERR_INVALID,
                             "no agent has a settings folder yet; name one: claude-code, codex or "
                             "gemini");
}

static int install(int argc, char **argv)
{
    struct hook_flags flags = {0};
    const struct option_spec specs[] = {
        {"wait", .value = &flags.wait},
        {"tool", .list = &flags.tools},
        {0},
    };
    char **names = options_parse(
        &(struct options){install_usage, specs, 0, (int)ARRAY_LEN(hook_agents)}, argc, argv);
    struct error err = {0};
    int64_t wait_ms = 0;
    if (!hook_read_wait(flags.wait, &wait_ms, &err))
        return options_fail(EXIT_USAGE, &err);
    for (char **name = names; *name; name++) {
        if (!hook_agent_named(*name)) {
            error_set(&err, ERR_INVALID, "\"%s\" is none of claude-code, codex and gemini", *name);
            return options_fail(EXIT_USAGE, &err);
        }
    }
    if (!install_all(names, &flags, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts("Start the agent with WARDEN_URL and WARDEN_AGENT_TOKEN set, or its calls are blocked.");
    return EXIT_DONE;
}

int cmd_hook(int argc, char **argv)
{
    static const struct subcommand commands[] = {
        {"install", "add the hook to a coding agent's settings", install},
        {"claude-code", "answer an event of Claude Code", answer},
        {"codex", "answer an event of Codex", answer},
        {"gemini", "answer an event of Gemini CLI", answer},
        {0},
    };
    return options_dispatch("warden hook", commands, argc, argv);
}
