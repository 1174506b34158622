/* warden agent run - run an agent itself in a sandbox. */
#include "common/clock.h"
#include "common/digest.h"
#include "common/log.h"
#include "warden/cli/agent_token.h"
#include "warden/cli/args.h"
#include "warden/cli/cell/cell.h"
#include "warden/cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

/* The token outlasts the cell's time by what starting it may take. */
#define START_MS (5 * MINUTE_MS)

static const char usage[] =
    "usage: warden agent run NAME [OPTIONS] -- COMMAND [ARGUMENT...]\n\n"
    "Runs the agent in a sandbox, in a new session and with no credentials. It reaches the warden\n"
    "at $WARDEN_URL, its model at $WARDEN_MODEL_URL, and nothing else. Exits as the command does,\n"
    "or with 125 if the cell could not be started.\n\n"
    "  --input PATH             copy this file or folder into its working directory; repeatable\n"
    "  --env NAME=VALUE         set a variable; repeatable\n"
    "  --model-url URL          the base URL of the model's API\n"
    "  --model-key-file FILE    the key, which the proxy adds to each call\n"
    "  --model-key-env NAME     or the variable that holds it\n"
    "  --model-key-header NAME  where it goes, if not in \"Authorization: Bearer\"\n"
    "  --model-ca FILE          the certificates to trust for the API, if not the system's\n"
    "  --isolation LEVEL        container (the default), gvisor or microvm\n"
    "  --time 8h  --memory 2GiB  --processes 512  --disk 1GiB   its limits\n"
    "  --config FILE            the settings, of which it needs `url` and `postgres`\n"
    "\n"
    "Example: warden agent run assistant --input agent.py -- python3 agent.py\n";

struct limits {
    const char *time, *memory, *processes, *disk;
};

static bool read_size(const char *flag, const char *text, int64_t *out, struct error *err)
{
    return node_size(&(struct node){.text = str_from(text), .file = flag}, out, err) ||
           fail(err, ERR_INVALID, "%s takes a size, like 512MiB or 2GiB", flag);
}

static bool read_limits(const struct limits *limits, struct cell_plan *plan, struct error *err)
{
    if (!clock_parse_span(str_from(limits->time), &plan->time_ms, err))
        return fail_context(err, "--time");
    if (!str_to_int(str_from(limits->processes), &plan->processes) || plan->processes < 1)
        return fail(err, ERR_INVALID, "--processes takes a number above zero");
    return read_size("--memory", limits->memory, &plan->memory, err) &&
           read_size("--disk", limits->disk, &plan->disk, err);
}

static void revoke_token(const char *config_path, const struct agent_token *token)
{
    struct error err = {0};
    if (!agent_token_revoke(config_path, token, &err))
        log_warning("the session's token is not revoked, and lasts until it expires: %s", err.text);
}

/* A process that revokes the token once *held is closed, which SIGKILL does too. It has a session
 * of its own, so that it outlives our process group. */
static bool start_revoker(const char *config_path, const struct agent_token *token, pid_t *pid,
                          int *held, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot watch over the token");
    CLEANUP(closep) const int watched = ends[0];
    *held = ends[1];
    *pid = fork();
    if (*pid != 0)
        return *pid > 0 || fail_errno(err, "cannot watch over the token");
    close(*held);
    setsid();
    while (TEMP_FAILURE_RETRY(read(watched, &(char){0}, 1)) > 0)
        continue;
    revoke_token(config_path, token);
    _exit(EXIT_DONE);
}

static int run_with_token(struct arena *arena, const struct cell_plan *plan, struct str action)
{
    struct error err = {0};
    struct agent_token token = {.agent = plan->agent,
                                .session = plan->session,
                                .for_cell = true,
                                .life_ms = plan->time_ms + START_MS};
    cell_hold_signals();
    if (!agent_token_issue(plan->config_path, arena, &token, &err))
        return options_fail(CELL_NOT_STARTED, &err);
    log_info("%s runs in the session %s", plan->agent.ptr, plan->session.ptr);

    int code = CELL_NOT_STARTED;
    int held = -1;
    pid_t revoker = -1;
    if (!start_revoker(plan->config_path, &token, &revoker, &held, &err) ||
        !cell_run(arena, plan, action, token.text, &code, &err))
        log_error("%s", err.text);
    closep(&held);
    int status = 0;
    if (revoker < 0 || TEMP_FAILURE_RETRY(waitpid(revoker, &status, 0)) < 0 || status != 0)
        revoke_token(plan->config_path, &token);
    return code;
}

int cmd_agent_run(int argc, char **argv)
{
    struct cell_plan plan = {.isolation = "container"};
    struct limits limits = {"8h", "2GiB", "512", "1GiB"};
    struct option_list inputs = {0}, variables = {0};
    const struct option_spec specs[] = {
        {"input", .list = &inputs},
        {"env", .list = &variables},
        {"model-url", .value = &plan.model_url},
        {"model-key-file", .value = &plan.key_file},
        {"model-key-env", .value = &plan.key_variable},
        {"model-key-header", .value = &plan.key_header},
        {"model-ca", .value = &plan.model_ca},
        {"isolation", .value = &plan.isolation},
        {"time", .value = &limits.time},
        {"memory", .value = &limits.memory},
        {"processes", .value = &limits.processes},
        {"disk", .value = &limits.disk},
        {"config", .value = &plan.config_path},
        {0},
    };
    char **operands = options_parse(&(struct options){usage, specs, 2, INT_MAX}, argc, argv);
    plan.agent = str_from(operands[0]);
    plan.command = operands + 1;
    plan.inputs = (struct str_list){inputs.items, inputs.count};
    plan.variables = (struct str_list){variables.items, variables.count};

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(config_freep) struct config *config = NULL;
    struct str action;
    if (!args_check_agent(plan.agent, &err) || !read_limits(&limits, &plan, &err) ||
        !config_load(plan.config_path, &config, &err) ||
        !config_require(config, "url", &plan.warden_url, &err) ||
        !arena_printf(&arena, &plan.session, &err, "cell-%.24s", digest_random().hex))
        return options_fail(EXIT_USAGE, &err);
    plan.config = config;
    plan.warden_ca = config_text(config, "tls.ca");
    if (!cell_write_action(&arena, &plan, &action, &err))
        return options_fail(EXIT_USAGE, &err);
    return run_with_token(&arena, &plan, action);
}
