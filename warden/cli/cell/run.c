#include "common/io.h"
#include "common/secret.h"
#include "warden/cli/cell/cell.h"
#include "warden/cli/local/environment.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOKEN_VARIABLE "WARDEN_CELL_TOKEN"
enum { BY_SIGNAL = 128 };

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (numbers[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&set, numbers[i]);
    }
    return set;
}

void cell_hold_signals(void)
{
    const sigset_t held = held_signals();
    REQUIRE(signal(SIGCHLD, SIG_DFL) != SIG_ERR && sigprocmask(SIG_BLOCK, &held, NULL) == 0);
}

static bool set_executor_variables(struct arena *arena, const struct cell_plan *plan,
                                   struct str token, struct error *err)
{
    const struct secret secrets[] = {
        {.name = STR(CELL_WARDEN_SECRET), .variable = STR(TOKEN_VARIABLE), .any_host = true},
        {.name = STR(CELL_MODEL_SECRET),
         .variable = str_from(plan->key_variable),
         .file = str_from(plan->key_file),
         .any_host = true},
    };
    const struct secret_list list = {secrets, plan->key_file || plan->key_variable ? 2 : 1};
    struct str text, memory;
    if (!secret_list_text(arena, list, &text, err) ||
        !arena_printf(arena, &memory, err, "%" PRId64 "B", plan->memory))
        return false;
    /* It opens the cell's level on demand, and a virtual machine that it boots has to fit. */
    return (setenv("WARDEN_EXECUTOR_SECRETS", text.ptr, 1) == 0 &&
            setenv("WARDEN_EXECUTOR_TRUST_RULES", "true", 1) == 0 &&
            setenv("WARDEN_EXECUTOR_ISOLATION", "container", 1) == 0 &&
            setenv("WARDEN_EXECUTOR_MICROVM_MEMORY", memory.ptr, 1) == 0 &&
            setenv(TOKEN_VARIABLE, token.ptr, 1) == 0) ||
           fail_errno(err, "cannot start the executor");
}

/* In a session of its own, so that the terminal's signals reach it only through us. */
static _Noreturn void become_executor(struct arena *arena, const struct cell_plan *plan,
                                      const char *program, int action, struct str token)
{
    struct error err = {0};
    sigset_t none;
    sigemptyset(&none);
    const char *const *env = NULL;
    if (!set_executor_variables(arena, plan, token, &err) ||
        !environment_for_executor(arena, (struct str_list){0}, &env, &err)) {
        dprintf(STDERR_FILENO, "%s\n", err.text);
        _exit(CELL_NOT_STARTED);
    }
    const char *config = plan->config_path;
    const char *argv[] = {program, "cell", config ? "--config" : NULL, config, NULL};
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(action, STDIN_FILENO) >= 0 &&
        lseek(STDIN_FILENO, 0, SEEK_SET) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(program, (char *const *)argv, (char *const *)env);
    perror(program);
    _exit(CELL_NOT_STARTED);
}

static bool await_executor(pid_t executor, int *code, struct error *err)
{
    const sigset_t held = held_signals();
    int status = 0, interruption = 0;
    for (pid_t ended = 0; (ended = waitpid(executor, &status, WNOHANG)) != executor;) {
        if (ended < 0)
            return fail_errno(err, "cannot wait for the executor");
        const int number = sigwaitinfo(&held, NULL);
        if (number > 0 && number != SIGCHLD) {
            interruption = number;
            kill(executor, SIGTERM);
        }
    }
    if (!interruption && !WIFEXITED(status))
        return fail(err, ERR_INTERNAL, "the executor was ended by signal %d", WTERMSIG(status));
    *code = interruption ? BY_SIGNAL + interruption : WEXITSTATUS(status);
    return true;
}

bool cell_run(struct arena *arena, const struct cell_plan *plan, struct str action,
              struct str token, int *code, struct error *err)
{
    struct str program;
    CLEANUP(closep) const int input = memfd_create("action", MFD_CLOEXEC);
    if (input < 0)
        return fail_errno(err, "cannot start the executor");
    if (!io_sibling_program(arena, "warden-executor", &program, err) ||
        !io_write_all(input, action, err))
        return false;
    const pid_t executor = fork();
    if (executor == 0)
        become_executor(arena, plan, program.ptr, input, token);
    if (executor < 0)
        return fail_errno(err, "cannot start %s", program.ptr);
    return await_executor(executor, code, err);
}
