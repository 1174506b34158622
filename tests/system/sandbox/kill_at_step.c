/* kill_at_step executor|writer|both STEP PROGRAM...
 *
 * Runs an executor, and kills it, its writing process or both just after the STEP-th system call
 * with which either has changed a folder, counted from the start of an apply or an undo.
 * Exits with 0 if it came to that, and else with 1.
 */
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHANGES, MAKES_FILE };

/* Stopping at every call would take most of the test's time, and flushing much of the rest. What a
 * killed process has written is there without that. */
static bool stop_only_at_steps(void)
{
    static const int steps[] = {SCMP_SYS(renameat), SCMP_SYS(renameat2), SCMP_SYS(unlinkat),
                                SCMP_SYS(mkdirat),  SCMP_SYS(symlinkat), SCMP_SYS(fchmodat),
                                SCMP_SYS(chmod),    SCMP_SYS(rename)};
    static const unsigned making[] = {O_CREAT | O_EXCL, O_CREAT | O_TRUNC};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failed = seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(fsync), 0) |
                 seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(syncfs), 0);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_TRACE(CHANGES), steps[i], 0);
    for (size_t i = 0; i < sizeof making / sizeof *making; i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_TRACE(MAKES_FILE), SCMP_SYS(openat), 1,
                                   SCMP_A2(SCMP_CMP_MASKED_EQ, making[i], making[i]));
    return !failed && seccomp_load(filter) == 0;
}

static bool has_succeeded(pid_t pid)
{
    struct __ptrace_syscall_info call;
    return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) > 0 && !call.exit.is_error;
}

static bool is_writer(pid_t pid)
{
    char text[64] = "";
    snprintf(text, sizeof text, "/proc/%d/cmdline", pid);
    const int fd = open(text, O_RDONLY);
    const ssize_t len = read(fd, text, sizeof text);
    close(fd);
    return len > 0 && memmem(text, (size_t)len, "write-changes", 13);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const pid_t executor = fork();
    if (executor == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        if (stop_only_at_steps())
            execv(argv[3], argv + 3);
        _exit(2);
    }
    int status = 0;
    bool has_begun = false;
    waitpid(executor, &status, 0);
    ptrace(PTRACE_SETOPTIONS, executor, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC |
               PTRACE_O_TRACEVFORK | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE);
    ptrace(PTRACE_CONT, executor, 0, 0);

    long left = strtol(argv[2], NULL, 10);
    const bool kills_executor = strcmp(argv[1], "writer") != 0;
    const bool kills_writer = strcmp(argv[1], "executor") != 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        const int stop = WSTOPSIG(status);
        if (status >> 16 == PTRACE_EVENT_SECCOMP && (pid == executor || is_writer(pid))) {
            unsigned long kind = CHANGES;
            ptrace(PTRACE_GETEVENTMSG, pid, 0, &kind);
            has_begun |= kind == MAKES_FILE;
            ptrace(PTRACE_SYSCALL, pid, 0, 0); /* up to the call's end */
            continue;
        }
        const bool is_call = stop == (SIGTRAP | 0x80);
        if (is_call && has_begun && has_succeeded(pid) && (kills_executor || pid != executor) &&
            --left == 0) {
            if (kills_executor)
                kill(executor, SIGKILL);
            if (kills_writer)
                kill(pid, SIGKILL);
        }
        ptrace(PTRACE_CONT, pid, 0, is_call || stop == SIGTRAP || stop == SIGSTOP ? 0 : stop);
    }
    return left > 0;
}
