/* warden-hook - `warden hook AGENT` as a small static program, which starts ten times as fast.
 * Where it would need TLS, a resolver or a settings file, it becomes `warden hook`. */
#include "common/io.h"
#include "common/program.h"
#include "warden/hook/hook.h"
#include "warden/hook/plain_http.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    size_t count;
    char **words;
} command_line;

static bool become_warden(struct arena *arena, struct error *err)
{
    struct str program;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    char **argv = ARENA_NEW(arena, char *, command_line.count + 2, err);
    if (!argv || !io_sibling_program(arena, "warden", &program, err))
        return false;
    argv[0] = "warden";
    argv[1] = "hook";
    for (size_t i = 1; i < command_line.count; i++)
        argv[i + 1] = command_line.words[i];
    execv(program.ptr, argv);
    return fail_errno(err, "cannot start %s", program.ptr);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static bool find_server(struct arena *arena, const char *config_path, struct hook_server *out,
                        struct error *err)
{
    *out = (struct hook_server){.url = variable("WARDEN_URL"),
                                .token = variable("WARDEN_AGENT_TOKEN"),
                                .send = plain_http_send};
    const bool has_settings = config_path || variable("WARDEN_CONFIG");
    return (plain_http_reaches(out->url) && (out->token || !has_settings)) ||
           become_warden(arena, err);
}

int main(int argc, char **argv)
{
    program_start();
    if (argc < 2 || !hook_agent_named(argv[1])) {
        fputs("usage: warden-hook claude-code|codex|gemini; see `warden hook --help`\n", stderr);
        return HOOK_BLOCKS;
    }
    command_line.count = (size_t)argc;
    command_line.words = argv;
    return hook_run(argc - 1, argv + 1, find_server);
}
