/* kill_at_step executor|writer|both STEP PROGRAM...
 *
 * Runs an executor, and kills it, its writing process or both just after the STEP-th system call
 * with which either has changed a folder, counted from the start of an apply or an undo.
 * Exits with 0 if it came to that, and else with 1.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Whether the process has just come back from such a call, and that has succeeded. */
static bool is_after_step(pid_t pid, bool *is_in_step)
{
    static const long steps[] = {
        SYS_renameat, SYS_renameat2, SYS_unlinkat, SYS_mkdirat, SYS_symlinkat, SYS_fchmodat,
#ifdef SYS_chmod
        SYS_chmod,    SYS_rename,
#endif
    };
    static bool has_begun;
    struct __ptrace_syscall_info call;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0)
        return false;
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return has_begun && *is_in_step && !call.exit.is_error;
    *is_in_step = (call.entry.nr == SYS_openat && (call.entry.args[2] & (O_EXCL | O_TRUNC)) &&
                   (call.entry.args[2] & O_CREAT));
    has_begun |= *is_in_step;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        *is_in_step |= (long)call.entry.nr == steps[i];
    return false;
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
        execv(argv[3], argv + 3);
        _exit(2);
    }
    int status = 0;
    bool is_in_step[2] = {false, false};
    waitpid(executor, &status, 0);
    ptrace(PTRACE_SETOPTIONS, executor, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC);
    ptrace(PTRACE_SYSCALL, executor, 0, 0);

    long left = strtol(argv[2], NULL, 10);
    const bool kills_executor = strcmp(argv[1], "writer") != 0;
    const bool kills_writer = strcmp(argv[1], "executor") != 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        const int stop = WSTOPSIG(status);
        if (status >> 16 == PTRACE_EVENT_EXEC && !is_writer(pid)) {
            ptrace(PTRACE_DETACH, pid, 0, 0);
            continue;
        }
        const bool is_call = stop == (SIGTRAP | 0x80);
        if (is_call && is_after_step(pid, &is_in_step[pid == executor]) &&
            (kills_executor || pid != executor) && --left == 0) {
            if (kills_executor)
                kill(executor, SIGKILL);
            if (kills_writer)
                kill(pid, SIGKILL);
        }
        ptrace(PTRACE_SYSCALL, pid, 0, is_call || stop == SIGTRAP || stop == SIGSTOP ? 0 : stop);
    }
    return left > 0;
}
