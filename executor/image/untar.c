#include "executor/image/untar.h"

#include "executor/sandbox/sandbox_spec.h"
#include "executor/system/beneath.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

DEFINE_CLEANUP(struct archive *, archive_read_free)

/* An entry's place: an open folder, and a name in it. */
struct place {
    char path[PATH_MAX]; /* "/" for the top */
    const char *name;
    int parent;
};

static void place_close(struct place *place)
{
    closep(&place->parent);
}

/* Folders are open to all, whatever the umask: the job may be another user. */
static bool make_folder(int parent, const char *name)
{
    return mkdirat(parent, name, 0755) == 0 ? fchmodat(parent, name, 0755, 0) == 0
                                            : errno == EEXIST;
}

static bool place_open(int top, const char *path, struct place *place, struct error *err)
{
    struct str rest = str_from(path);
    while (str_starts(rest, STR("./")) || str_starts(rest, STR("/")) || str_is(rest, "."))
        rest = str_skip(rest, 1);
    rest.len -= str_ends(rest, STR("/"));
    if (!path || snprintf(place->path, PATH_MAX, "/%.*s", STR_ARG(rest)) >= PATH_MAX ||
        (rest.len && !sandbox_spec_is_plain_path(str_from(place->path))))
        return fail(err, ERR_INVALID, "it has a path that is not plain: %s", path ? path : "");

    struct str segment;
    place->parent = beneath_open(top, ".", O_PATH | O_DIRECTORY);
    while (place->parent >= 0 && str_cut(rest, '/', &segment, &rest)) {
        CLEANUP(closep) const int above = TAKE_FD(place->parent);
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%.*s", STR_ARG(segment));
        if (make_folder(above, name))
            place->parent = beneath_open(above, name, O_PATH | O_DIRECTORY);
    }
    place->name = strrchr(place->path, '/') + 1;
    if (place->parent < 0 && errno == ELOOP)
        return fail(err, ERR_INVALID, "its %s lies behind a symbolic link", place->path);
    return place->parent >= 0 || fail_errno(err, "cannot unpack %s", place->path);
}

static bool fail_archive(struct archive *tar, struct error *err)
{
    const char *cause = archive_error_string(tar);
    return fail(err, ERR_INVALID, "cannot unpack it as a tar file: %s",
                cause ? cause : "it is damaged");
}

static bool write_file(struct archive *tar, struct archive_entry *entry, const struct place *place,
                       struct error *err)
{
    const struct timespec changed = {archive_entry_mtime(entry), 0}; /* Python's caches go by it */
    CLEANUP(closep)
    const int fd = beneath_open(place->parent, place->name, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0 && archive_read_data_into_fd(tar, fd) != ARCHIVE_OK)
        return fail_archive(tar, err);
    return (fd >= 0 && ftruncate(fd, archive_entry_size(entry)) == 0 &&
            fchmod(fd, archive_entry_perm(entry) & 0111 ? 0755 : 0644) == 0 &&
            futimens(fd, (struct timespec[]){changed, changed}) == 0) ||
           fail_errno(err, "cannot unpack %s", place->path);
}

static bool write_entry(struct archive *tar, struct archive_entry *entry, int top,
                        struct error *err)
{
    CLEANUP(place_close) struct place place = {.parent = -1}, original = {.parent = -1};
    if (!place_open(top, archive_entry_pathname(entry), &place, err))
        return false;
    if (!place.name[0])
        return true;
    const mode_t type = archive_entry_filetype(entry);
    if (type != AE_IFDIR)
        unlinkat(place.parent, place.name, 0); /* a later entry replaces an earlier one */

    bool made = true;
    if (archive_entry_hardlink(entry)) {
        if (!place_open(top, archive_entry_hardlink(entry), &original, err))
            return false;
        made = linkat(original.parent, original.name, place.parent, place.name, 0) == 0;
    } else if (type == AE_IFREG) {
        return write_file(tar, entry, &place, err);
    } else if (type == AE_IFDIR) {
        made = make_folder(place.parent, place.name);
    } else if (type == AE_IFLNK && archive_entry_symlink(entry)) {
        made = symlinkat(archive_entry_symlink(entry), place.parent, place.name) == 0;
    }
    return made || fail_errno(err, "cannot unpack %s", place.path);
}

bool untar(int tar_fd, int folder, struct error *err)
{
    CLEANUP(archive_read_freep) struct archive *tar = archive_read_new();
    if (!tar)
        return fail(err, ERR_RETRY, "no memory to unpack it");
    /* A warning from these means that libarchive would start a program to do the work. */
    if (archive_read_support_format_tar(tar) || archive_read_support_filter_gzip(tar) ||
        archive_read_support_filter_bzip2(tar) || archive_read_support_filter_xz(tar) ||
        archive_read_support_filter_zstd(tar) || archive_read_open_fd(tar, tar_fd, 64 * KIB))
        return fail_archive(tar, err);
    for (;;) {
        struct archive_entry *entry = NULL;
        const int code = archive_read_next_header(tar, &entry);
        if (code == ARCHIVE_EOF)
            return true;
        /* It warns of a name that is not ASCII, and hands it over as it is. */
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
            return fail_archive(tar, err);
        if (!write_entry(tar, entry, folder, err))
            return false;
    }
}
