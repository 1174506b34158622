/* A shared object for Wasmer, and no part of the launcher. See preload_shim.h. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const bool makes = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = makes ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (fd >= 0 || (errno != EROFS && errno != EACCES) || makes ||
        (flags & (O_ACCMODE | O_TRUNC | O_APPEND)) != O_RDWR)
        return fd;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags & ~O_ACCMODE, 0);
}
