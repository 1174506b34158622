#include "common/io.h"
#include "warden/cli/cell/cell.h"
#include "warden/cli/cell/keyboard.h"
#include "warden/cli/cell/secrets.h"
#include "warden/cli/local/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOKEN_VARIABLE "WARDEN_CELL_TOKEN"
enum { INPUT_FD = 3 }; /* of `warden-executor cell --input` */

/* What becomes the executor's. The last two may be -1. */
struct streams {
    int action, input, log;
};

static void streams_close(struct streams *streams)
{
    closep(&streams->action);
    closep(&streams->input);
    closep(&streams->log);
}

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGWINCH};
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

void cell_release_signals(void)
{
    const sigset_t held = held_signals();
    REQUIRE(sigprocmask(SIG_UNBLOCK, &held, NULL) == 0);
}

static bool set_executor_variables(struct arena *arena, const struct cell_plan *plan,
                                   struct str token, struct error *err)
{
    struct secret own[2];
    size_t count = 0;
    if (token.len)
        own[count++] = (struct secret){
            .name = STR(CELL_WARDEN_SECRET), .variable = STR(TOKEN_VARIABLE), .any_host = true};
    if (plan->flags.key_file || plan->flags.key_variable)
        own[count++] = (struct secret){.name = STR(CELL_MODEL_SECRET),
                                       .variable = str_from(plan->flags.key_variable),
                                       .file = str_from(plan->flags.key_file),
                                       .any_host = true};
    struct secret_list list;
    struct str text, memory;
    if (!cell_secrets(arena, plan->config, plan->terms, (struct secret_list){own, count}, &list,
                      err) ||
        !secret_list_text(arena, list, &text, err) ||
        !arena_printf(arena, &memory, err, "%" PRId64 "B", plan->memory))
        return false;
    /* It opens the cell's level on demand, and a virtual machine that it boots has to fit. */
    return (setenv("WARDEN_EXECUTOR_SECRETS", text.ptr, 1) == 0 &&
            setenv("WARDEN_EXECUTOR_TRUST_RULES", "true", 1) == 0 &&
            setenv("WARDEN_EXECUTOR_ISOLATION", "container", 1) == 0 &&
            setenv("WARDEN_EXECUTOR_MICROVM_MEMORY", memory.ptr, 1) == 0 &&
            (!token.len || setenv(TOKEN_VARIABLE, token.ptr, 1) == 0)) ||
           fail_errno(err, "cannot start the executor");
}

static bool take_streams(const struct streams *streams)
{
    return dup2(streams->action, STDIN_FILENO) >= 0 && lseek(STDIN_FILENO, 0, SEEK_SET) == 0 &&
           (streams->log < 0 || dup2(streams->log, STDERR_FILENO) >= 0) &&
           (streams->input < 0 ||
            (dup2(streams->input, INPUT_FD) >= 0 && fcntl(INPUT_FD, F_SETFD, 0) == 0));
}

/* In a session of its own, so that the terminal's signals reach it only through us. */
static _Noreturn void become_executor(struct arena *arena, const struct cell_plan *plan,
                                      const char *program, const struct streams *streams,
                                      struct str token)
{
    struct error err = {0};
    sigset_t none;
    sigemptyset(&none);
    const char *const *env = NULL;
    const char *argv[6] = {program, "cell"}, **next = argv + 2;
    if (streams->input >= 0)
        *next++ = "--input";
    if (plan->config_path) {
        *next++ = "--config";
        *next = plan->config_path;
    }
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || !take_streams(streams) ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0) {
        error_set_errno(&err, "%s", program);
    } else if (set_executor_variables(arena, plan, token, &err) &&
               environment_for_executor(arena, (struct str_list){0}, &env, &err)) {
        execve(program, (char *const *)argv, (char *const *)env);
        error_set_errno(&err, "%s", program);
    }
    dprintf(STDERR_FILENO, "%s\n", err.text);
    _exit(CELL_NOT_STARTED);
}

/* Returns the signal that is to end the cell, or 0. */
static int await_event(int signals, struct keyboard *keyboard)
{
    struct pollfd events[3] = {[2] = {signals, POLLIN, 0}};
    struct signalfd_siginfo got = {0};
    keyboard_watch(keyboard, events);
    if (poll(events, ARRAY_LEN(events), -1) < 0)
        return errno == EINTR ? 0 : SIGTERM;
    if (!keyboard_serve(keyboard, events))
        return SIGQUIT;
    if (!events[2].revents || read(signals, &got, sizeof got) < 0)
        return 0;
    if (got.ssi_signo == SIGWINCH)
        keyboard_resize(keyboard);
    return got.ssi_signo == SIGWINCH || got.ssi_signo == SIGCHLD ? 0 : (int)got.ssi_signo;
}

static bool await_executor(pid_t executor, int signals, struct keyboard *keyboard, int *code,
                           bool *was_stopped, struct error *err)
{
    int status = 0, interruption = 0;
    for (pid_t ended = 0; (ended = waitpid(executor, &status, WNOHANG)) != executor;) {
        if (ended < 0)
            return fail_errno(err, "cannot wait for the executor");
        const int number = await_event(signals, keyboard);
        if (number) {
            interruption = number;
            kill(executor, SIGTERM);
        }
    }
    *was_stopped = interruption || !WIFEXITED(status);
    *code =
        !*was_stopped ? WEXITSTATUS(status) : CELL_BY_SIGNAL + (interruption ?: WTERMSIG(status));
    return interruption || WIFEXITED(status) ||
           fail(err, ERR_INTERNAL, "the executor was ended by signal %d", WTERMSIG(status));
}

/* It would have been garbled on a raw terminal, and lost with the agent's screen. */
static void show_log(int log)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    struct error ignored;
    const bool shown = log >= 0 && lseek(log, 0, SEEK_SET) == 0 &&
                       io_read_all(log, &text, &ignored) &&
                       io_write_all(STDERR_FILENO, (struct str){text.ptr, text.len}, &ignored);
    (void)shown;
}

bool cell_run(struct arena *arena, const struct cell_plan *plan, struct str action,
              struct str token, int *code, bool *was_stopped, struct error *err)
{
    const sigset_t held = held_signals();
    CLEANUP(closep) const int signals = signalfd(-1, &held, SFD_CLOEXEC);
    CLEANUP(streams_close)
    struct streams streams = {memfd_create("action", MFD_CLOEXEC), -1,
                              plan->has_terminal ? memfd_create("log", MFD_CLOEXEC) : -1};
    CLEANUP(keyboard_close) struct keyboard keyboard = KEYBOARD_NONE;
    struct str program;
    if (signals < 0 || streams.action < 0)
        return fail_errno(err, "cannot start the executor");
    const bool has_input = plan->has_terminal || (plan->folder.len && !isatty(STDIN_FILENO));
    if (!io_sibling_program(arena, "warden-executor", &program, err) ||
        !io_write_all(streams.action, action, err) ||
        (has_input && !keyboard_open(&keyboard, plan->has_terminal, &streams.input, err)))
        return false;
    const pid_t executor = fork();
    if (executor == 0)
        become_executor(arena, plan, program.ptr, &streams, token);
    if (executor < 0)
        return fail_errno(err, "cannot start %s", program.ptr);
    close(TAKE_FD(streams.input));
    const bool ended = await_executor(executor, signals, &keyboard, code, was_stopped, err);
    keyboard_close(&keyboard);
    show_log(streams.log);
    return ended;
}
