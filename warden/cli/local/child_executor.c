#include "warden/cli/local/child_executor.h"

#include "common/io.h"
#include "common/log.h"
#include "common/options.h"
#include "warden/model/result.h"
#include "warden/policy/code/findings.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_executor(const char *program, const char *config_path, int link)
{
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(link, STDIN_FILENO) >= 0 &&
        dup2(link, STDOUT_FILENO) >= 0 && setenv("WARDEN_EXECUTOR_TRUST_RULES", "true", 1) == 0)
        execl(program, program, "run", config_path ? "--config" : NULL, config_path, NULL);
    perror(program);
    _exit(EXIT_NOT_DONE);
}

bool child_executor_start(struct child_executor *executor, struct arena *arena, struct error *err)
{
    if (executor->link)
        return true;
    struct str program;
    int ends[2];
    if (!io_sibling_program(arena, "warden-executor", &program, err))
        return false;
    struct str secrets;
    if (executor->secrets && !secret_list_text(arena, *executor->secrets, &secrets, err))
        return false;
    if (executor->secrets && setenv("WARDEN_EXECUTOR_SECRETS", secrets.ptr, 1) < 0)
        return fail_errno(err, "cannot start %s", program.ptr);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot start %s", program.ptr);
    CLEANUP(closep) int ours = ends[0];
    CLEANUP(closep) const int theirs = ends[1];

    executor->pid = fork();
    if (executor->pid == 0)
        become_executor(program.ptr, executor->config_path, theirs);
    if (executor->pid < 0 || !(executor->link = fdopen(ours, "r")))
        return fail_errno(err, "cannot start %s", program.ptr);
    (void)TAKE_FD(ours);
    return true;
}

static bool await_report(const struct child_executor *executor, bool *late)
{
    struct pollfd link = {fileno(executor->link), POLLIN, 0};
    *late = executor->patience_ms &&
            TEMP_FAILURE_RETRY(poll(&link, 1, (int)MIN(executor->patience_ms, INT32_MAX))) == 0;
    if (*late)
        kill(executor->pid, SIGTERM);
    return !*late;
}

bool child_executor_run(struct child_executor *executor, struct str request_id, struct str action,
                        struct arena *arena, const struct json **report, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(RESULT_MAX_BYTES);
    struct str text;
    bool late = false;
    const int fd = fileno(executor->link);
    /* These go in as the action's first members. The id has nothing that JSON would escape. */
    if (arena_printf(arena, &text, err,
                     "{\"id\":\"" LOCAL_JOB_PREFIX "%.*s\",\"request_id\":\"%.*s\","
                     "\"wants_findings\":%s%s%.*s,",
                     STR_ARG(request_id), STR_ARG(request_id),
                     executor->wants_findings ? "true" : "false",
                     executor->changes.len ? ",\"changes\":" : "", STR_ARG(executor->changes)) &&
        io_write_all(fd, text, err) && io_write_all(fd, str_skip(action, 1), err) &&
        io_write_all(fd, STR("\n"), err) && await_report(executor, &late) &&
        io_next_line(executor->link, &line) && buf_finish(&line, &text, err) &&
        json_parse(arena, text, JSON_MESSAGE_DEPTH, report, err))
        return true;
    child_executor_stop(executor);
    return fail(err, late ? ERR_RETRY : ERR_INTERNAL,
                "the executor ended without a report, so the job may have run");
}

struct str child_executor_inspect(struct child_executor *executor, const struct action *code_check,
                                  struct arena *arena)
{
    const struct json *report = NULL;
    struct error err = {0};
    if (!child_executor_start(executor, arena, &err) ||
        !child_executor_run(executor, STR("check"), code_check->json, arena, &report, &err))
        log_warning("checking the code: %s", err.text);
    else if (!str_is(json_get_string(report, "status"), "succeeded"))
        log_warning("checking the code: %.*s", STR_ARG(json_get_string(report, "reason")));
    return findings_from_report(report);
}

void child_executor_stop(struct child_executor *executor)
{
    if (executor->link)
        fclose(TAKE(executor->link));
    if (executor->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(executor->pid, NULL, 0));
    executor->pid = 0;
}
