#include "executor/system/handle.h"

#include "executor/system/beneath.h"

#include <fcntl.h>
#include <stdio.h>

struct handle_path handle_path(int handle)
{
    struct handle_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", handle);
    return path;
}

int handle_find(int folder, const char *path, struct stat *status)
{
    CLEANUP(closep) int handle = beneath_open(folder, path, O_PATH | O_NOFOLLOW);
    return handle < 0 || fstat(handle, status) < 0 ? -1 : TAKE_FD(handle);
}

int handle_open(int handle)
{
    return open(handle_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool handle_unlock(int handle, const struct stat *status)
{
    const mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    return (status->st_mode & needed) == needed ||
           chmod(handle_path(handle).text, (status->st_mode & ACCESSPERMS) | needed) == 0;
}
