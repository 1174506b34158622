/* For LD_PRELOAD: once an executor begins a merge, it dies just before the $DIE_AT-th call with
 * which that thread changes a folder. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local long left;

static void step(void)
{
    if (left > 0 && --left == 0)
        (void)raise(SIGKILL);
}

int mkdirat(int folder, const char *name, mode_t mode)
{
    const char *at = getenv("DIE_AT");
    if (!left && at && strcmp(name, "draft") == 0)
        left = strtol(at, NULL, 10);
    step();
    return (int)syscall(SYS_mkdirat, folder, name, mode);
}

int renameat(int from, const char *name, int to, const char *new_name)
{
    step();
    return (int)syscall(SYS_renameat2, from, name, to, new_name, 0);
}

int unlinkat(int folder, const char *name, int flags)
{
    step();
    return (int)syscall(SYS_unlinkat, folder, name, flags);
}
