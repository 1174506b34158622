#include "executor/system/path_fd.h"

#include "executor/system/beneath.h"

#include <fcntl.h>
#include <stdio.h>

struct path_fd_path path_fd_path(int handle)
{
    struct path_fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", handle);
    return path;
}

int path_fd_find(int folder, const char *path, struct stat *status)
{
    CLEANUP(closep) int handle = beneath_open(folder, path, O_PATH | O_NOFOLLOW);
    return handle < 0 || fstat(handle, status) < 0 ? -1 : TAKE_FD(handle);
}

int path_fd_open(int handle)
{
    return open(path_fd_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool path_fd_unlock(int handle, const struct stat *status)
{
    const mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    return (status->st_mode & needed) == needed ||
           chmod(path_fd_path(handle).text, (status->st_mode & ACCESSPERMS) | needed) == 0;
}
