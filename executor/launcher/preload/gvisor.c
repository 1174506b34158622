/* A shared object for the programs of a job, and no part of the launcher. See preload_shim.h.
 *
 * It is linked against no C library, so that it suits the one of any image.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *out)
{
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, out);
}

int fstatat(int folder, const char *path, struct stat *out, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, out, flags & ~AT_NO_AUTOMOUNT);
}
