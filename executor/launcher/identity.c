#include "executor/launcher/identity.h"

#include "executor/sandbox/sandbox.h"
#include "executor/system/kernel_file.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool identity_choose(struct identity *out, struct error *err)
{
    const struct sandbox_user user = sandbox_host_user();
    *out = (struct identity){geteuid() == 0, user.uid, user.gid};
    return !out->by_root || setgroups(0, NULL) == 0 ||
           fail_errno(err, "cannot give up root's groups (run the executor as an ordinary user)");
}

static int open_process(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool identity_map(const struct identity *identity, pid_t pid, struct error *err)
{
    CLEANUP(closep) const int process = open_process(pid);
    if (process < 0 || !kernel_file_write(process, "setgroups", "deny") ||
        !kernel_file_write(process, "uid_map", "%d %u 1", SANDBOX_ID, identity->uid) ||
        !kernel_file_write(process, "gid_map", "%d %u 1", SANDBOX_ID, identity->gid))
        return fail_errno(err, "cannot give the sandbox its user");
    return true;
}

bool identity_nest(unsigned inside, unsigned outside, int others)
{
    if (unshare(CLONE_NEWUSER | others) < 0)
        return false;
    kernel_file_write(AT_FDCWD, "/proc/self/setgroups", "deny"); /* gVisor has no such file */
    return kernel_file_write(AT_FDCWD, "/proc/self/uid_map", "%u %u 1", inside, outside) &&
           kernel_file_write(AT_FDCWD, "/proc/self/gid_map", "%u %u 1", inside, outside);
}

/* Other ids stay as they are where we may map them: a file with an unmapped owner cannot be written
 * or deleted, whatever its mode. */
static bool write_swap(int process, const char *name, uint32_t owner, uint32_t job)
{
    const uint32_t low = owner < job ? owner : job, high = owner < job ? job : owner;
    const struct {
        uint32_t from, to, count;
    } ranges[] = {
        {0, 0, low},
        {low, high, 1},
        {low + 1, low + 1, high - low - 1},
        {high, low, 1},
        {high + 1, high + 1, UINT32_MAX - high - 1},
    };
    char map[200] = "";
    size_t len = 0;
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
        if (ranges[i].count)
            len += (size_t)snprintf(map + len, sizeof map - len, "%u %u %u\n", ranges[i].from,
                                    ranges[i].to, ranges[i].count);
    return (low != high && kernel_file_write(process, name, "%s", map)) ||
           kernel_file_write(process, name, "%u %u 1", owner, job);
}

int identity_open_swap(const struct identity *identity, uid_t owner, gid_t group)
{
    /* A namespace needs a process in it until it has been opened. */
    const pid_t launcher = getpid();
    const pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (holder == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == launcher)
            pause();
        _exit(0);
    }
    if (holder < 0)
        return -1;
    int swap = -1;
    CLEANUP(closep) const int process = open_process(holder);
    if (write_swap(process, "uid_map", owner, identity->uid) &&
        write_swap(process, "gid_map", group, identity->gid))
        swap = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return swap;
}

bool identity_explain_refusal(struct error *err)
{
    static const struct {
        const char *file;
        char forbids;
        const char *fix;
    } switches[] = {
        {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1',
         "AppArmor restricts user namespaces here. Allow them with `sudo sysctl "
         "kernel.apparmor_restrict_unprivileged_userns=0`, or for warden-launcher alone with the "
         "profile in docs/install.md"},
        {"/proc/sys/kernel/unprivileged_userns_clone", '0',
         "Allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`"},
        {"/proc/sys/user/max_user_namespaces", '0',
         "Allow user namespaces with `sudo sysctl user.max_user_namespaces=16384`"},
    };
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        if (kernel_file_read(AT_FDCWD, switches[i].file).text[0] == switches[i].forbids)
            return fail(err, ERR_INTERNAL, "%s. %s", err->text, switches[i].fix);
    return fail(err, ERR_INTERNAL,
                "%s. The sandbox needs user namespaces; in Docker, start the container with "
                "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
                "--security-opt systempaths=unconfined`",
                err->text);
}
