#include "warden/cli/dev/child.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "common/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_PATIENCE_MS (15 * SECOND_MS)
#define POLL_MS 10
#define LOG_TAIL_BYTES 3000

static _Noreturn void become(const struct child *child, pid_t parent, const char *const argv[],
                             const char *const env[], int output)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, child->death_signal) < 0 || getppid() != parent ||
        nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(output < 0 ? child->log : output, STDOUT_FILENO) < 0 ||
        dup2(child->log, STDERR_FILENO) < 0)
        _exit(126);
    closefrom(STDERR_FILENO + 1);
    execve(argv[0], (char *const *)argv, (char *const *)env);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", argv[0]);
    _exit(127);
}

bool child_start(struct child *child, const char *const argv[], const char *const env[], int output,
                 struct error *err)
{
    REQUIRE(!child->pid);
    char path[64];
    snprintf(path, sizeof path, "logs/%s.log", child->name);
    child->log = child->unlogged ? memfd_create("log", MFD_CLOEXEC)
                                 : open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (child->log < 0)
        return fail_errno(err, "cannot open %s", path);
    child->shown = lseek(child->log, 0, SEEK_END);

    /* Until the child has dropped our handlers, a signal for it would be taken for ours. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become(child, parent, argv, env, output);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0) {
        closep(&child->log);
        return fail_errno(err, "cannot start %s", child->name);
    }
    child->pid = pid;
    return true;
}

static void show_log(struct child *child)
{
    char bytes[16 * KIB];
    ssize_t len = 0;
    while ((len = pread(child->log, bytes, sizeof bytes, child->shown)) > 0) {
        const char *line_end = memrchr(bytes, '\n', (size_t)len);
        if (line_end)
            len = line_end + 1 - bytes;
        child->shown += len;

        CLEANUP(buf_release) struct buf visible = buf_with_limit(MIB);
        text_add_visible(&visible, (struct str){bytes, (size_t)len}, TEXT_KEEP_LINES);
        struct str text = {0};
        struct error ignored = {0};
        if (buf_finish(&visible, &text, &ignored))
            fwrite(text.ptr, 1, text.len, stderr);
    }
}

/* Leaves it unreaped, so that its id, which names its group, cannot be given to another. */
static bool has_ended(struct child *child, siginfo_t *end)
{
    *end = (siginfo_t){0};
    const bool ended =
        waitid(P_PID, (id_t)child->pid, end, WEXITED | WNOHANG | WNOWAIT) < 0 || end->si_pid;
    if (child->relay)
        show_log(child);
    return ended;
}

static void reap(struct child *child)
{
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    while (waitpid(-child->pid, NULL, 0) > 0)
        continue;
    close(child->log);
    child->pid = 0;
}

static bool report_end(struct child *child, const siginfo_t *end, struct error *err)
{
    const off_t tail = lseek(child->log, 0, SEEK_END) - LOG_TAIL_BYTES;
    if (child->shown < tail)
        child->shown = tail;
    show_log(child);
    reap(child);
    const char *how = end->si_code == CLD_EXITED ? "exited with status" : "was killed by signal";
    if (child->unlogged)
        return fail(err, ERR_INTERNAL, "%s %s %d", child->name, how, end->si_status);
    return fail(err, ERR_INTERNAL, "%s %s %d; its log is logs/%s.log", child->name, how,
                end->si_status, child->name);
}

bool child_check(struct child *child, struct error *err)
{
    siginfo_t end;
    return !child->pid || !has_ended(child, &end) || report_end(child, &end, err);
}

bool child_finish(struct child *child, struct error *err)
{
    siginfo_t end;
    while (!has_ended(child, &end))
        if (!program_pause(POLL_MS)) {
            child_stop(child);
            return fail(err, ERR_RETRY, "interrupted");
        }
    if (end.si_code != CLD_EXITED || end.si_status != 0)
        return report_end(child, &end, err);
    reap(child);
    return true;
}

void child_stop(struct child *child)
{
    if (!child->pid)
        return;
    /* A script that is stopped orphans what it was running. Adopt that, to see it end. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    kill(child->pid, child->stop_signal);
    const int64_t deadline = clock_monotonic_ms() + STOP_PATIENCE_MS;
    siginfo_t end;
    while (!has_ended(child, &end)) {
        if (clock_monotonic_ms() > deadline) {
            log_warning("%s did not stop when asked, and is killed", child->name);
            break;
        }
        clock_sleep(POLL_MS);
    }
    reap(child);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}
