#include "common/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

int spawn_alone(const char *path, char *const argv[], char *const environment[], const int *fds,
                int count, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int problem = 0;
    for (int fd = count - 1; fd >= 0 && !problem; fd--)
        problem = fds[fd] < 0 ? posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0)
                              : posix_spawn_file_actions_adddup2(&files, fds[fd], fd);
    if (!problem)
        problem = posix_spawn_file_actions_addclosefrom_np(&files, count);
    if (!problem)
        problem = posix_spawnp(pid, path, &files, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return problem;
}
