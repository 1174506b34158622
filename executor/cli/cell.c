/* cell - one action with live output. `warden agent run` starts it. */
#include "common/io.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/cli/commands.h"
#include "executor/report/report.h"
#include "executor/runner.h"

#include <unistd.h>

enum { NOT_STARTED = 125 };

static const char usage[] =
    "usage: warden-executor cell [--config FILE]\n"
    "\n"
    "Runs the one action on standard input, passes its filtered output on as it comes, and exits\n"
    "as it does, or with 125 if it was not started. To run an agent, use `warden agent run`.\n"
    "\n"
    "Example: warden-executor cell <action.json\n";

static bool run_input(const char *config_path, struct arena *arena, const struct json **report,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf action = buf_with_limit(2 * MIB);
    CLEANUP(buf_release) struct buf out = buf_with_limit(REPORT_BYTES);
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(runner_freep) struct runner *runner = NULL;
    struct runner_task task = {.live = true};
    struct str text;
    if (!io_read_all(STDIN_FILENO, &action, err) || !buf_finish(&action, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &task.action, err))
        return fail_context(err, "reading the action");

    program_catch_stop();
    task.stop_fd = program_stop_fd();
    if (!config_load(config_path, &config, err) || !runner_new(config, 1, &runner, err))
        return false;
    runner_run(runner, &task, &out);
    return buf_finish(&out, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, report, err);
}

int cell_command(int argc, char **argv)
{
    const char *config_path = command_config_path(usage, argc, argv);
    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct json *report = NULL;
    if (!run_input(config_path, &arena, &report, &err))
        return options_fail(NOT_STARTED, &err);

    const struct json *output = json_get(report, "output");
    int64_t code = NOT_STARTED;
    if (!json_get_int(output, "exit_code", &code) || json_get(output, "limit"))
        log_error("%.*s", STR_ARG(json_get_string(report, "reason")));
    JSON_EACH (refusal, json_get(output, "refused"))
        log_warning("refused: %.*s", STR_ARG(refusal->text));
    return (int)code;
}
