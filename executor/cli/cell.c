/* cell - one action with live output. `warden agent run` starts it. */
#include "common/io.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/cli/commands.h"
#include "executor/report/report.h"
#include "executor/runner.h"

#include <fcntl.h>
#include <unistd.h>

enum { NOT_STARTED = 125, INPUT_FD = 3 };

static const char usage[] =
    "usage: warden-executor cell [--input] [--config FILE]\n"
    "\n"
    "Runs the one action on standard input, passes its filtered output on as it comes, and exits\n"
    "as it does, or with 125 if it was not started. To run an agent, use `warden agent run`.\n"
    "With --input, descriptor 3 is a pipe that becomes the job's standard input.\n"
    "\n"
    "Example: warden-executor cell <action.json\n";

static bool run_input(const char *config_path, bool has_input, struct arena *arena,
                      const struct json **report, struct error *err)
{
    if (has_input && fcntl(INPUT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return fail_errno(err, "--input");
    CLEANUP(buf_release) struct buf action = buf_with_limit(2 * MIB);
    CLEANUP(buf_release) struct buf out = buf_with_limit(REPORT_BYTES);
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(runner_freep) struct runner *runner = NULL;
    struct runner_task task = {.live = true, .input = has_input ? &(int){INPUT_FD} : NULL};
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
    const char *config_path = NULL;
    bool has_input = false;
    const struct option_spec specs[] = {
        {"config", .value = &config_path}, {"input", .given = &has_input}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct json *report = NULL;
    if (!run_input(config_path, has_input, &arena, &report, &err))
        return options_fail(NOT_STARTED, &err);

    const struct json *output = json_get(report, "output");
    int64_t code = NOT_STARTED;
    if (!json_get_int(output, "exit_code", &code) || json_get(output, "limit"))
        log_error("%.*s", STR_ARG(json_get_string(report, "reason")));
    JSON_EACH (refusal, json_get(output, "refused"))
        log_warning("refused: %.*s", STR_ARG(refusal->text));
    return (int)code;
}
