#include "executor/changes/entry.h"

#include "common/io.h"
#include "common/text.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

bool entry_equal(const struct entry *a, const struct entry *b)
{
    const mode_t compared = S_ISLNK(a->mode) ? S_IFMT : S_IFMT | ACCESSPERMS;
    return (a->mode & compared) == (b->mode & compared) &&
           strcmp(a->digest.hex, b->digest.hex) == 0;
}

int entry_find(int folder, const char *path, int flags)
{
    const struct open_how how = {
        .flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
    };
    return (int)syscall(SYS_openat2, folder, path[0] ? path : ".", &how, sizeof how);
}

bool entry_is_unreachable(int problem)
{
    return problem == ENOENT || problem == ENOTDIR || problem == ELOOP || problem == EXDEV;
}

static int open_found(int handle, const struct stat *status)
{
    CLEANUP(closep) int fd = path_fd_open(handle);
    if (fd >= 0 || errno != EACCES || status->st_uid != geteuid())
        return TAKE_FD(fd);
    if (!path_fd_unlock(handle, status))
        return -1;
    fd = path_fd_open(handle);
    return chmod(path_fd_path(handle).text, status->st_mode & ALLPERMS) < 0 ? -1 : TAKE_FD(fd);
}

int entry_open(int folder, const char *path)
{
    struct stat status;
    CLEANUP(closep) const int handle = entry_find(folder, path, O_PATH);
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? open_found(handle, &status) : -1;
}

bool entry_to_fd(void *context, struct str bytes)
{
    struct error ignored;
    return io_write_all(*(const int *)context, bytes, &ignored);
}

bool entry_to_buf(void *context, struct str bytes)
{
    buf_add(context, bytes);
    return true;
}

/* Up to out->size bytes, so that a file that keeps growing has an end. */
static bool read_bytes(int fd, int64_t offset, entry_sink *sink, void *context, struct entry *out)
{
    char chunk[64 * KIB];
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (int64_t done = 0; done < out->size;) {
        const ssize_t len =
            pread(fd, chunk, MIN(sizeof chunk, (size_t)(out->size - done)), offset + done);
        if (len < 0 || (sink && !sink(context, (struct str){chunk, (size_t)len})))
            return false;
        if (len == 0)
            out->size = done;
        sha256_update(&hash, (size_t)len, (const uint8_t *)chunk);
        done += len;
    }
    out->digest = digest_finish(hash);
    return true;
}

static bool read_link(int handle, entry_sink *sink, void *context, struct entry *out)
{
    char target[PATH_MAX];
    out->size = readlinkat(handle, "", target, sizeof target);
    if (out->size < 0)
        return false;
    const struct str bytes = {target, (size_t)out->size};
    out->digest = digest_of(bytes);
    return !sink || sink(context, bytes);
}

bool entry_read(int folder, const char *path, entry_sink *sink, void *context, struct entry *out)
{
    *out = (struct entry){.owner = ENTRY_NO_OWNER};
    CLEANUP(closep) const int handle = entry_find(folder, path, O_PATH);
    return handle < 0 ? errno == ENOENT : entry_read_found(handle, sink, context, out);
}

bool entry_read_found(int handle, entry_sink *sink, void *context, struct entry *out)
{
    struct stat status;
    if (fstat(handle, &status) < 0)
        return false;
    *out = (struct entry){.mode = status.st_mode, .owner = status.st_uid, .group = status.st_gid};
    if (S_ISLNK(status.st_mode))
        return read_link(handle, sink, context, out);
    if (!S_ISREG(status.st_mode))
        return true;
    out->size = status.st_size;
    CLEANUP(closep) const int fd = open_found(handle, &status);
    return fd >= 0 && read_bytes(fd, 0, sink, context, out);
}

bool entry_read_stored(const struct entry *entry, int fd, int64_t offset, entry_sink *sink,
                       void *context)
{
    struct entry found = *entry;
    if (!read_bytes(fd, offset, sink, context, &found))
        return false;
    errno = EBADMSG;
    return entry_equal(&found, entry);
}

void entry_add_name(struct buf *out, struct str name)
{
    while (name.len) {
        uint32_t character = 0;
        const size_t len = text_decode(name, &character);
        const bool is_plain = len && character != '\\' && !text_is_hidden(character);
        if (is_plain)
            buf_add(out, str_slice(name, 0, len));
        else
            buf_printf(out, "\\x%02X", (unsigned char)name.ptr[0]);
        name = str_skip(name, is_plain ? len : 1);
    }
}
