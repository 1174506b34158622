/* warden agent run - run an agent itself in a sandbox. */
#include "common/digest.h"
#include "common/http_client.h"
#include "common/io.h"
#include "common/log.h"
#include "warden/cli/args.h"
#include "warden/cli/cell/keyboard.h"
#include "warden/cli/cell/profile.h"
#include "warden/cli/cell/review.h"
#include "warden/cli/commands.h"
#include "warden/model/change_set.h"
#include "warden/policy/cell_spec.h"
#include "warden/policy/syntax/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden agent run NAME [OPTIONS] -- COMMAND [ARGUMENT...]\n\n"
    "Runs the agent in a sandbox, with no credentials. It reaches its model, the warden, and what\n"
    "the rules declare in its `cell`. If it has a tool that applies changes, it works on a staged\n"
    "copy of the current folder, and its changes are decided at the end. claude, codex, gemini "
    "and\n"
    "mini need no flags. Exits as the command does; with 1 if its changes were not applied; or\n"
    "with 125 if the cell could not be started.\n\n"
    "  --rules PATH             go by this rule file, with no server\n"
    "  --task TEXT              what the user asked for, for rules and approvers\n"
    "  --tools A,B              the only tools that the agent may ask the warden for\n"
    "  --resume RUN             go on with that run's changes and home folder; or `last`\n"
    "  --input PATH             stage nothing, and copy this into its folder; repeatable\n"
    "  --env NAME=VALUE         set a variable; repeatable\n"
    "  --model-url URL          the base URL of the model's API\n"
    "  --model-key-file FILE    the key, which the proxy adds to each call\n"
    "  --model-key-env NAME     or the variable that holds it\n"
    "  --model-key-header NAME  where it goes, if not in \"Authorization: Bearer\"\n"
    "  --model-ca FILE          the certificates to trust for the API, if not the system's\n"
    "  --isolation LEVEL        container (the default), gvisor or microvm\n"
    "  --time 8h  --memory 4GiB  --processes 1024  --disk 8GiB   its limits\n"
    "  --config FILE            the settings; a server needs `url` and `start_token`\n"
    "\n"
    "Example: warden agent run coder --rules ~/rules.yaml -- claude\n";

struct run {
    struct arena arena;
    struct config *config;
    struct cell_plan plan;
    struct decider decider;
    struct record record;
    const char *rules_path, *resumed, *task, *tools;
    struct str token; /* the cell's */
};

static void run_release(struct run *run)
{
    record_release(&run->record);
    decider_close(&run->decider);
    config_freep(&run->config);
    arena_release(&run->arena);
}

static bool find_session(struct run *run, struct error *err)
{
    struct record *record = &run->record;
    if (!run->resumed)
        return arena_printf(&run->arena, &run->plan.session, err, CELL_SESSION_PREFIX "%.24s",
                            digest_random().hex);
    if (run->plan.flags.inputs.count)
        return fail(err, ERR_INVALID, "give --resume or --input, not both");
    if (!record_take(&run->arena, run->resumed, record, err))
        return false;
    run->plan.session = record->session;
    run->rules_path = run->rules_path ?: record->rules.ptr;
    return str_equal(record->agent, run->plan.agent) ||
           fail(err, ERR_INVALID, "%s is a run of %s", record->session.ptr, record->agent.ptr);
}

static bool fetch_terms(struct run *run, struct error *err)
{
    struct cell_plan *plan = &run->plan;
    run->decider = (struct decider){plan->config_path, run->config, .agent = plan->agent,
                                    .session = plan->session};
    if (!decider_open(&run->arena, &run->decider, run->rules_path, err) ||
        !session_terms_read(
            &run->arena, run->decider.rules ? rules_agent(run->decider.rules, plan->agent) : NULL,
            str_from(run->task), str_from(run->tools), &run->decider.terms, err) ||
        !decider_terms(&run->arena, &run->decider, &plan->terms, err))
        return false;
    plan->warden_url = run->decider.url;
    plan->may_widen = run->decider.is_operator && !json_get_bool(plan->terms, "declared");
    return true;
}

static void warn_if_inside_checkout(struct str folder)
{
    for (const char *end = folder.ptr + folder.len; end;
         end = memrchr(folder.ptr, '/', (size_t)(end - folder.ptr))) {
        const struct str top = {folder.ptr, (size_t)(end - folder.ptr)};
        char git[PATH_MAX];
        snprintf(git, sizeof git, "%.*s/.git", STR_ARG(top));
        if (access(git, F_OK) < 0)
            continue;
        if (top.len < folder.len)
            log_warning("git will not work in the cell, since only the current folder is staged; "
                        "to commit, start in %.*s/",
                        STR_ARG(top));
        return;
    }
}

static bool take_current_folder(struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    char runs[PATH_MAX];
    if (!here)
        return fail_errno(err, "cannot find the current folder");
    if (io_state_path("cells", runs) && path_is_under(str_from(runs), str_from(here)))
        return fail(err, ERR_INVALID,
                    "the agent would get all of %s, in which its own changes are kept; start it in "
                    "a project's folder",
                    here);
    warn_if_inside_checkout(str_from(here));
    return arena_copy(arena, str_from(here), out, err);
}

static bool choose_folder(struct run *run, struct error *err)
{
    struct cell_plan *plan = &run->plan;
    const bool applies = json_get(plan->terms, "staging");
    const struct node *profile = NULL;
    if (!profile_find(&run->arena, plan->command[0], &profile, err))
        return false;
    if (!applies && run->resumed)
        return fail(err, ERR_INVALID, "%s no longer has a tool that applies changes",
                    plan->agent.ptr);
    if (!applies && profile && !plan->flags.inputs.count)
        log_warning("the current folder is not staged, since %s has no tool that applies changes, "
                    "such as apply_changes of the pack `coding`",
                    plan->agent.ptr);
    if (!applies || plan->flags.inputs.count)
        return true;
    plan->profile = profile;
    return run->resumed ? arena_copy(&run->arena, run->record.folder, &plan->folder, err)
                        : take_current_folder(&run->arena, &plan->folder, err);
}

/* Before the cell starts, so that whatever it leaves can be found. */
static bool keep_record(struct run *run, struct error *err)
{
    struct record *record = &run->record;
    struct cell_plan *plan = &run->plan;
    if (!plan->folder.len)
        return true;
    review_withdraw(&run->arena, record, &run->decider);
    record->session = plan->session;
    record->agent = plan->agent;
    record->folder = plan->folder;
    record->program = str_from(plan->command[0]);
    record->rules = run->decider.rules_path;
    record->terms = plan->terms;
    record->expires_at = 0;
    return (run->resumed || record_begin(&run->arena, record, err)) && record_save(record, err) &&
           profile_write_files(&run->arena, record->path, plan, err);
}

static bool call(struct run *run, const char *verb, const struct json **reply, struct error *err)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(MIB);
    json_open(&body, NULL, '{');
    if (run->token.len) {
        json_put_string(&body, "token", run->token);
    } else {
        json_put_int(&body, "time_ms", run->plan.time_ms);
        session_terms_put(&body, &run->decider.terms);
    }
    json_close(&body, '}');
    return decider_call(&run->arena, &run->decider, verb, &body, reply, err);
}

static void revoke_token(struct run *run)
{
    const struct json *reply = NULL;
    struct error err = {0};
    if (!call(run, "/end", &reply, &err))
        log_warning("the session's token is not revoked, and lasts until it expires: %s", err.text);
}

/* A process that revokes the token once *held is closed, which SIGKILL does too. It has a session
 * of its own, so that it outlives our process group. */
static bool start_revoker(struct run *run, pid_t *pid, int *held, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot watch over the token");
    CLEANUP(closep) const int watched = ends[0];
    *held = ends[1];
    http_client_hang_up(); /* or both of us would talk on one connection */
    *pid = fork();
    if (*pid != 0)
        return *pid > 0 || fail_errno(err, "cannot watch over the token");
    close(*held);
    record_release(&run->record);
    setsid();
    while (TEMP_FAILURE_RETRY(read(watched, &(char){0}, 1)) > 0)
        continue;
    revoke_token(run);
    _exit(EXIT_DONE);
}

/* *code stays as it is if the cell was not started. */
static bool run_cell(struct run *run, struct str action, int *code, bool *was_stopped,
                     struct error *err)
{
    const struct json *reply = NULL;
    if (run->plan.warden_url && !call(run, "/start", &reply, err))
        return false;
    run->token = json_get_string(reply, "token");
    log_info("%s runs in the session %s", run->plan.agent.ptr, run->plan.session.ptr);
    int held = -1, status = 0;
    pid_t revoker = -1;
    const bool ended =
        (!run->token.len || start_revoker(run, &revoker, &held, err)) &&
        cell_run(&run->arena, &run->plan, action, run->token, code, was_stopped, err);
    closep(&held);
    if (run->token.len &&
        (revoker < 0 || TEMP_FAILURE_RETRY(waitpid(revoker, &status, 0)) < 0 || status != 0))
        revoke_token(run);
    return ended;
}

/* Returns the exit code, of which `code` is the cell's part. */
static int settle_changes(struct run *run, int code, bool was_stopped)
{
    CLEANUP(staged_close)
    struct staged staged = {&run->arena, run->plan.config_path, run->config,
                            .record = &run->record};
    if (was_stopped) {
        review_say_kept(&run->record);
        return code;
    }
    cell_release_signals();
    if (code != CELL_NOT_STARTED) {
        const int reviewed = review_changes(&staged, &run->decider);
        return code ?: reviewed;
    }
    /* The command may have exited with that code itself. */
    const struct json *report = NULL;
    const bool has_changes = staged_list(&staged, &report, &(struct error){0}) &&
                             change_set_of(report) && !change_set_is_empty(change_set_of(report));
    if (has_changes)
        review_say_kept(&run->record);
    else if (!run->resumed && (!staged_expire(&staged, 1, &(struct error){0}) ||
                               !json_get(report, "output") || run->record.expires_at))
        record_remove(&run->record);
    return code;
}

static int start(struct run *run)
{
    struct error err = {0};
    struct str action;
    if (!args_check_agent(run->plan.agent, &err) ||
        !config_load(run->plan.config_path, &run->config, &err) || !find_session(run, &err))
        return options_fail(EXIT_USAGE, &err);
    run->plan.config = run->config;
    if (!fetch_terms(run, &err))
        return options_fail(run->decider.url ? CELL_NOT_STARTED : EXIT_USAGE, &err);
    if (!choose_folder(run, &err) || !cell_settle(&run->arena, &run->plan, &err) ||
        !cell_write_action(&run->arena, &run->plan, &action, &err))
        return options_fail(EXIT_USAGE, &err);

    int code = CELL_NOT_STARTED;
    bool was_stopped = false;
    cell_hold_signals();
    if (!keep_record(run, &err) || !cell_write_action(&run->arena, &run->plan, &action, &err) ||
        !run_cell(run, action, &code, &was_stopped, &err))
        log_error("%s", err.text);
    return run->record.lock < 0 ? code : settle_changes(run, code, was_stopped);
}

int cmd_agent_run(int argc, char **argv)
{
    CLEANUP(run_release)
    struct run run = {arena_with_limit(STAGED_ARENA_BYTES), .record = RECORD_NONE};
    struct cell_flags *flags = &run.plan.flags;
    struct option_list inputs = {0}, variables = {0};
    const struct option_spec specs[] = {
        {"rules", .value = &run.rules_path},
        {"task", .value = &run.task},
        {"tools", .value = &run.tools},
        {"resume", .value = &run.resumed},
        {"input", .list = &inputs},
        {"env", .list = &variables},
        {"model-url", .value = &flags->model_url},
        {"model-key-file", .value = &flags->key_file},
        {"model-key-env", .value = &flags->key_variable},
        {"model-key-header", .value = &flags->key_header},
        {"model-ca", .value = &flags->model_ca},
        {"isolation", .value = &flags->isolation},
        {"time", .value = &flags->time},
        {"memory", .value = &flags->memory},
        {"processes", .value = &flags->processes},
        {"disk", .value = &flags->disk},
        {"config", .value = &run.plan.config_path},
        {0},
    };
    char **operands = options_parse(&(struct options){usage, specs, 2, INT_MAX}, argc, argv);
    run.plan.agent = str_from(operands[0]);
    run.plan.command = operands + 1;
    run.plan.has_terminal = keyboard_is_terminal();
    flags->inputs = (struct str_list){inputs.items, inputs.count};
    flags->variables = (struct str_list){variables.items, variables.count};
    return start(&run);
}
