#include "executor/archive/archive.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct entry {
    enum archive_type type;
    char name[NAME_MAX + 1];
    mode_t mode;
    struct timespec times[2];
    uint64_t size;
};

static bool damaged(struct error *err)
{
    return fail(err, ERR_INTERNAL, "the stored files are damaged");
}

static bool refused(struct error *err)
{
    return errno == ENOSPC ? fail(err, ERR_INVALID, "there is more than the limit `disk` allows")
                           : fail_errno(err, "cannot make a file");
}

static bool take(int fd, void *out, size_t len, struct error *err)
{
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, out, len));
    if (got < 0)
        return fail_errno(err, "cannot read the stored files");
    return (size_t)got == len || damaged(err);
}

static bool take_entry(int fd, struct entry *out, struct error *err)
{
    struct archive_header header;
    if (!take(fd, &header, sizeof header, err))
        return false;
    const struct timespec changed = {(time_t)le64toh(header.seconds), le32toh(header.nanoseconds)};
    *out = (struct entry){.type = header.type,
                          .mode = le16toh(header.mode) & ACCESSPERMS,
                          .times = {changed, changed},
                          .size = le64toh(header.size)};
    if (out->type == ARCHIVE_END)
        return true;
    if (!take(fd, out->name, header.name_len, err))
        return false;
    const struct str name = {out->name, header.name_len};
    return (name.len && !str_has(name, '/') && !str_has(name, '\0') && !str_is(name, ".") &&
            !str_is(name, "..")) ||
           damaged(err);
}

static bool settle(int fd, const struct entry *entry, struct error *err)
{
    return (fchmod(fd, entry->mode) == 0 && futimens(fd, entry->times) == 0) || refused(err);
}

static bool make_file(int from, int folder, const struct entry *entry, struct error *err)
{
    CLEANUP(closep)
    const int fd = openat(folder, entry->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return refused(err);
    for (uint64_t left = entry->size; left > 0;) {
        const ssize_t len = TEMP_FAILURE_RETRY(sendfile(fd, from, NULL, left < MIB ? left : MIB));
        if (len <= 0)
            return len < 0 ? refused(err) : damaged(err);
        left -= (uint64_t)len;
    }
    return settle(fd, entry, err);
}

static bool make_link(int from, int folder, const struct entry *entry, struct error *err)
{
    char target[PATH_MAX] = "";
    if (entry->size >= sizeof target)
        return damaged(err);
    return take(from, target, entry->size, err) &&
           ((symlinkat(target, folder, entry->name) == 0 &&
             utimensat(folder, entry->name, entry->times, AT_SYMLINK_NOFOLLOW) == 0) ||
            refused(err));
}

static bool fill_folder(int from, int folder, int depth, struct error *err);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than ARCHIVE_MAX_DEPTH
static bool make_folder(int from, int folder, const struct entry *entry, int depth,
                        struct error *err)
{
    if (depth > ARCHIVE_MAX_DEPTH)
        return damaged(err);
    if (mkdirat(folder, entry->name, 0700) < 0 && errno != EEXIST)
        return refused(err);
    CLEANUP(closep)
    const int fd = openat(folder, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? refused(err) : fill_folder(from, fd, depth, err) && settle(fd, entry, err);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than ARCHIVE_MAX_DEPTH
static bool make_entry(int from, int folder, const struct entry *entry, int depth,
                       struct error *err)
{
    /* Only an input meets an earlier entry, so this name is not one that a job chose. */
    if (unlinkat(folder, entry->name, 0) < 0 && errno == EISDIR && entry->type != ARCHIVE_FOLDER)
        return fail(err, ERR_INVALID, "a folder stands where the input %s has to go", entry->name);
    switch (entry->type) {
    case ARCHIVE_FILE:
        return make_file(from, folder, entry, err);
    case ARCHIVE_LINK:
        return make_link(from, folder, entry, err);
    case ARCHIVE_FOLDER:
        return make_folder(from, folder, entry, depth + 1, err);
    default:
        return damaged(err);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than ARCHIVE_MAX_DEPTH
static bool fill_folder(int from, int folder, int depth, struct error *err)
{
    for (struct entry entry; take_entry(from, &entry, err);) {
        if (entry.type == ARCHIVE_END)
            return true;
        if (!make_entry(from, folder, &entry, depth, err))
            break;
    }
    return false;
}

bool archive_unpack(int fd, int folder, struct error *err)
{
    char magic[sizeof ARCHIVE_MAGIC] = "";
    return take(fd, magic, sizeof magic - 1, err) &&
           (strcmp(magic, ARCHIVE_MAGIC) == 0 || damaged(err)) && fill_folder(fd, folder, 0, err);
}
