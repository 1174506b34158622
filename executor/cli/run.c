/* run - jobs with no server and no signature. `warden exec` starts it. */
#include "common/daemon.h"
#include "common/io.h"
#include "common/program.h"
#include "executor/cli/commands.h"
#include "executor/report/report.h"
#include "executor/runner.h"
#include "executor/staging/hide.h"

#include <signal.h>
#include <unistd.h>

#define LINE_BYTES (2 * MIB)
#define ARENA_BYTES (128 * MIB)

static const char usage[] =
    "usage: warden-executor run [--config FILE]\n"
    "\n"
    "Reads actions from standard input, one JSON object a line, runs each in a sandbox and prints\n"
    "its report. No rule is asked: to run requests, use `warden exec`.\n"
    "\n"
    "Example: warden-executor run <actions.jsonl\n";

/* Like a server, so that sandboxes are cleared away; but waiting for input ends too. */
static void catch_stop(void)
{
    static const int signals[] = {SIGTERM, SIGINT};
    program_catch_stop();
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        action.sa_flags &= ~SA_RESTART;
        sigaction(signals[i], &action, NULL);
    }
}

static void run_line(struct runner *runner, const struct buf *line, struct buf *report)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(ARENA_BYTES);
    struct runner_task task = {.stop_fd = program_stop_fd()};
    struct error err = {0};
    struct str text;
    if (buf_finish(line, &text, &err) &&
        json_parse(&arena, text, JSON_MESSAGE_DEPTH, &task.action, &err)) {
        task.id = json_get_string(task.action, "id");
        task.changes = json_get(task.action, "changes");
        task.request_id = json_get_string(task.action, "request_id");
        task.wants_findings = json_get_bool(task.action, "wants_findings");
        runner_run(runner, &task, report);
        return;
    }
    error_add_context(&err, "reading the action");
    report_refusal(&err, NULL, report);
}

int run_command(int argc, char **argv)
{
    const char *config_path = command_config_path(usage, argc, argv);
    struct error err = {0}, no_runner = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(runner_freep) struct runner *runner = NULL;
    catch_stop();
    /* Without a runner each line still gets its report, which carries the cause to the agent. */
    int code = EXIT_DONE;
    if (!config_load(config_path, &config, &no_runner) ||
        !daemon_set_log_level(config, &no_runner) || !runner_new(config, 1, &runner, &no_runner))
        code = command_fail(&no_runner);

    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    CLEANUP(buf_release) struct buf report = buf_with_limit(REPORT_BYTES);
    while (!program_stopping() && io_next_line(stdin, &line)) {
        if (runner)
            run_line(runner, &line, &report);
        else
            report_refusal(&no_runner, NULL, &report);
        struct str text;
        if (!buf_finish(&report, &text, &err) || !io_write_all(STDOUT_FILENO, text, &err) ||
            !io_write_all(STDOUT_FILENO, STR("\n"), &err))
            return options_fail(EXIT_NOT_DONE, &err);
        hide_start_watching(); /* not before: for a single job it would only cost time */
    }
    return ferror(stdin) || program_stopping() ? EXIT_NOT_DONE : code;
}
