#include "common/io.h"
#include "executor/archive/archive.h"
#include "executor/system/dir.h"
#include "executor/system/path_fd.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

enum {
    SHORT_LINK_BYTES = 127, /* tmpfs keeps these in the inode */
    SPARE_ENTRIES = 1000,   /* of the 1,024 that a sandbox has beyond one for each 4 KiB */
};

struct walk {
    struct archive *archive;
    bool from_host;
    int depth;
    struct str_list left_out;
    char path[PATH_MAX]; /* from the top, if anything is left out */
};

static bool charge(struct archive *archive, int64_t size, struct error *err)
{
    const int64_t page = getpagesize();
    const int64_t pages = size / page + (size % page > 0);
    archive->full = archive->entries == 0 || pages > archive->bytes / page;
    if (archive->full)
        return fail(err, ERR_INVALID, "there is more than the limit `disk` allows");
    archive->entries--;
    archive->bytes -= pages * page;
    return true;
}

static bool put_header(const struct walk *walk, enum archive_type type, struct str name,
                       const struct stat *status, struct error *err)
{
    if (name.len > NAME_MAX)
        return fail(err, ERR_INVALID, "a name is longer than %d bytes", NAME_MAX);
    const int64_t size = type == ARCHIVE_FOLDER ? 0 : status->st_size;
    const mode_t owner = type == ARCHIVE_FOLDER ? S_IRWXU : S_IRUSR | S_IWUSR;
    const struct archive_header header = {
        .type = (uint8_t)type,
        .name_len = (uint8_t)name.len,
        .mode =
            htole16((uint16_t)((status->st_mode & ACCESSPERMS) | (walk->from_host ? owner : 0))),
        .nanoseconds = htole32((uint32_t)status->st_mtim.tv_nsec),
        .seconds = htole64((uint64_t)status->st_mtim.tv_sec),
        .size = htole64((uint64_t)size),
    };
    const int fd = walk->archive->fd;
    return charge(walk->archive, type == ARCHIVE_LINK && size <= SHORT_LINK_BYTES ? 0 : size,
                  err) &&
           io_write_all(fd, (struct str){(const char *)&header, sizeof header}, err) &&
           io_write_all(fd, name, err);
}

static bool open_folder(struct walk *walk, struct str name, const struct stat *status,
                        struct error *err)
{
    if (++walk->depth > ARCHIVE_MAX_DEPTH)
        return fail(err, ERR_INVALID, "folders are nested more than %d deep", ARCHIVE_MAX_DEPTH);
    return put_header(walk, ARCHIVE_FOLDER, name, status, err);
}

static bool close_folder(struct walk *walk, struct error *err)
{
    const struct archive_header end = {.type = ARCHIVE_END};
    walk->depth--;
    return io_write_all(walk->archive->fd, (struct str){(const char *)&end, sizeof end}, err);
}

static bool put_link(const struct walk *walk, int handle, struct str name, struct stat status,
                     struct error *err)
{
    char target[PATH_MAX];
    status.st_size = readlinkat(handle, "", target, sizeof target - 1);
    if (status.st_size < 0)
        return fail_errno(err, "cannot read a link");
    return put_header(walk, ARCHIVE_LINK, name, &status, err) &&
           io_write_all(walk->archive->fd, (struct str){target, (size_t)status.st_size}, err);
}

static int open_handle(const struct walk *walk, int handle, const struct stat *status)
{
    return walk->from_host || path_fd_unlock(handle, status) ? path_fd_open(handle) : -1;
}

static bool put_file(const struct walk *walk, int handle, struct str name,
                     const struct stat *status, struct error *err)
{
    CLEANUP(closep) const int fd = open_handle(walk, handle, status);
    if (fd < 0)
        return fail_errno(err, "cannot open a file");
    if (!put_header(walk, ARCHIVE_FILE, name, status, err))
        return false;
    for (int64_t left = status->st_size; left > 0;) {
        const ssize_t len = TEMP_FAILURE_RETRY(sendfile(walk->archive->fd, fd, NULL, (size_t)left));
        if (len < 0)
            return fail_errno(err, "cannot copy a file");
        if (len == 0)
            return fail(err, ERR_RETRY, "a file shrank while it was copied");
        left -= len;
    }
    return true;
}

static bool put_entry(struct walk *walk, int folder, const char *path, struct str name,
                      struct error *err);

// NOLINTNEXTLINE(misc-no-recursion): open_folder() caps the depth
static bool put_contents(struct walk *walk, int handle, const struct stat *status,
                         struct error *err)
{
    CLEANUP(closedirp) DIR *folder = dir_list_open(open_handle(walk, handle, status));
    if (!folder)
        return fail_errno(err, "cannot open a folder");
    const size_t len = strlen(walk->path);
    for (const struct dirent *entry; (entry = dir_next(folder));) {
        if (walk->left_out.count)
            snprintf(walk->path + len, sizeof walk->path - len, "/%s", entry->d_name);
        if (!str_sorted_has(walk->left_out, str_skip(str_from(walk->path), 1)) &&
            !put_entry(walk, dirfd(folder), entry->d_name, str_from(entry->d_name), err))
            return false;
    }
    return errno == 0 || fail_errno(err, "cannot list a folder");
}

// NOLINTNEXTLINE(misc-no-recursion): open_folder() caps the depth
static bool put_entry(struct walk *walk, int folder, const char *path, struct str name,
                      struct error *err)
{
    struct stat status;
    CLEANUP(closep) const int handle = path_fd_find(folder, path, &status);
    if (handle < 0)
        return fail_errno(err, "cannot reach a file");
    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
        return put_file(walk, handle, name, &status, err);
    case S_IFLNK:
        return put_link(walk, handle, name, status, err);
    case S_IFDIR:
        return open_folder(walk, name, &status, err) && put_contents(walk, handle, &status, err) &&
               close_folder(walk, err);
    default:
        return true;
    }
}

static struct stat made_now(mode_t mode, size_t size)
{
    struct stat status = {.st_mode = mode, .st_size = (off_t)size};
    clock_gettime(CLOCK_REALTIME, &status.st_mtim);
    return status;
}

/* Leaves the last segment in *path. */
static bool open_parents(struct walk *walk, struct str *path, struct error *err)
{
    const struct stat status = made_now(0755, 0);
    for (struct str name, rest; str_cut(*path, '/', &name, &rest); *path = rest)
        if (!open_folder(walk, name, &status, err))
            return false;
    return true;
}

static bool close_parents(struct walk *walk, struct error *err)
{
    while (walk->depth > 0)
        if (!close_folder(walk, err))
            return false;
    return true;
}

bool archive_begin(int fd, int64_t disk, struct archive *out, struct error *err)
{
    const int64_t page = getpagesize();
    *out = (struct archive){
        .fd = fd, .bytes = (disk + page - 1) / page * page, .entries = disk / 4096 + SPARE_ENTRIES};
    return io_write_all(fd, STR(ARCHIVE_MAGIC), err);
}

bool archive_add_text(struct archive *archive, struct str path, struct str text, struct error *err)
{
    struct walk walk = {.archive = archive};
    const struct stat status = made_now(0644, text.len);
    return open_parents(&walk, &path, err) && put_header(&walk, ARCHIVE_FILE, path, &status, err) &&
           io_write_all(archive->fd, text, err) && close_parents(&walk, err);
}

bool archive_add_host(struct archive *archive, struct str path, const char *host,
                      struct str_list left_out, struct error *err)
{
    struct walk walk = {.archive = archive, .from_host = true, .left_out = left_out};
    struct stat status;
    const char *relative = host[1] ? host + 1 : ".";
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int handle = path_fd_find(root, relative, &status);
    if (handle < 0)
        return fail_errno(err, "cannot reach %s", host);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail(err, ERR_INVALID, "%s is neither a folder nor a plain file", host);
    return open_parents(&walk, &path, err) && put_entry(&walk, root, relative, path, err) &&
           close_parents(&walk, err);
}

bool archive_add_work(struct archive *archive, int work, struct error *err)
{
    struct stat status;
    if (fstat(work, &status) < 0)
        return fail_errno(err, "cannot reach the job's folder");
    return put_contents(&(struct walk){.archive = archive}, work, &status, err);
}

bool archive_finish(struct archive *archive, struct error *err)
{
    return close_folder(&(struct walk){.archive = archive}, err) &&
           (lseek(archive->fd, 0, SEEK_SET) == 0 || errno == ESPIPE ||
            fail_errno(err, "cannot rewind an archive"));
}
