#include "executor/launcher/folder_mode.h"

#include "executor/launcher/confine.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* All of this runs in a child that exits at once, so it closes nothing. */

struct target {
    int folder;          /* the caller's descriptor, or AT_FDCWD */
    char path[PATH_MAX]; /* from there; empty for the descriptor itself */
    int flags;
};

/* Sets errno. */
static bool read_target(int process, const struct seccomp_notif *call,
                        const struct syscall_with_mode *kind, struct target *out)
{
    const __u64 *arguments = call->data.args;
    const int flags = kind->number == SYSCALLS_FCHMODAT2 ? (int)arguments[3] : 0;
    *out = (struct target){kind->names & BY_DESCRIPTOR ? (int)arguments[0] : AT_FDCWD,
                           .flags = flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0};
    if (!(kind->names & BY_PATH))
        return true;
    const int memory = openat(process, "mem", O_RDONLY);
    const ssize_t len = pread(memory, out->path, PATH_MAX, (off_t)arguments[kind->mode_at - 1]);
    errno = memory < 0 ? EPERM : len == PATH_MAX ? ENAMETOOLONG : EFAULT;
    if (len <= 0 || !memchr(out->path, '\0', (size_t)len))
        return false;
    errno = ENOENT;
    if (!out->path[0])
        return flags & AT_EMPTY_PATH;

    /* How libc reaches what it has opened with O_PATH. To us "self" would be another. */
    const struct str own = STR("/proc/self/fd/"), path = str_from(out->path);
    int64_t number = 0;
    if (str_starts(path, own) && str_to_int(str_skip(path, own.len), &number) && number >= 0 &&
        number <= INT_MAX)
        *out = (struct target){.folder = (int)number};
    else if (out->path[0] == '/')
        out->folder = AT_FDCWD;
    return true;
}

/* An ordinary user's launcher may be in the namespace already. */
static bool become_job(int users, int root)
{
    struct error ignored;
    return (setns(users, CLONE_NEWUSER) == 0 || errno == EINVAL) && fchdir(root) == 0 &&
           chroot(".") == 0 && setresgid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID) == 0 &&
           setresuid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID) == 0 && confine_self(&ignored);
}

static int set_mode(int calls, const struct seccomp_notif *call,
                    const struct syscall_with_mode *kind, int users)
{
    char name[32];
    snprintf(name, sizeof name, "/proc/%u", call->pid);
    const int process = open(name, O_PATH), own_files = open("/proc/self/fd", O_PATH);
    struct target target;
    if (ioctl(calls, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 || /* else its pid is another's */
        !read_target(process, call, kind, &target))
        return errno;
    snprintf(name, sizeof name, "fd/%d", target.folder);
    const int start = openat(process, target.folder == AT_FDCWD ? "cwd" : name, O_PATH);
    if (start < 0)
        return errno == ENOENT ? EBADF : EPERM;
    if (!become_job(users, openat(process, "root", O_PATH)))
        return EPERM;

    const int found = target.path[0] ? openat(start, target.path, O_PATH | target.flags) : start;
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0)
        return errno;
    if (!S_ISDIR(status.st_mode))
        return FOLDER_MODE_REFUSED;
    snprintf(name, sizeof name, "%d", found);
    const mode_t mode = (mode_t)call->data.args[kind->mode_at] & ALLPERMS;
    return fchmodat(own_files, name, mode, 0) < 0 ? errno : 0;
}

int folder_mode_set(int calls, const struct seccomp_notif *call,
                    const struct syscall_with_mode *kind, int users)
{
    if (!kind->names || (call->data.args[kind->mode_at] & S_ISUID))
        return FOLDER_MODE_REFUSED;
    const pid_t child = fork();
    if (child == 0)
        _exit(set_mode(calls, call, kind, users));
    int status = 0;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0 && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : EPERM;
}
