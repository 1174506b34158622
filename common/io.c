#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool io_write_all(int fd, struct str bytes, struct error *err)
{
    while (bytes.len) {
        const ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written < 0 && errno != EINTR)
            return fail_errno(err, "cannot write");
        bytes = str_skip(bytes, written < 0 ? 0 : (size_t)written);
    }
    return true;
}

bool io_read_all(int fd, struct buf *out, struct error *err)
{
    for (;;) {
        char chunk[16384];
        const ssize_t got = read(fd, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_errno(err, "cannot read");
        buf_add(out, (struct str){chunk, (size_t)got});
        explicit_bzero(chunk, (size_t)got); /* it may be a key file */
        struct str so_far = {0};
        if (!buf_finish(out, &so_far, err))
            return false;
    }
}

bool io_read_file(struct arena *arena, const char *path, size_t limit, struct str *out,
                  struct error *err)
{
    CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    CLEANUP(buf_release) struct buf content = buf_with_limit(limit);
    if (!io_read_all(fd, &content, err) || !arena_copy_buf(arena, &content, out, err))
        return fail_context(err, "%s", path);
    return true;
}

/* Up to and with the last slash; empty if there is none. */
static struct str folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return (struct str){path, slash ? (size_t)(slash - path) + 1 : 0};
}

static bool sync_folder_of(const char *path, struct error *err)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", STR_ARG(folder_of(path)));
    CLEANUP(closep) const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(err, "cannot flush the folder of %s", path);
}

bool io_write_file(const char *path, struct str bytes, mode_t mode, enum io_existing existing,
                   struct error *err)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return fail(err, ERR_INVALID, "the path is too long: %s", path);
    CLEANUP(closep) const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot create %s", path);

    const bool placed = fchmod(fd, mode) == 0 && io_write_all(fd, bytes, err) && fsync(fd) == 0 &&
                        (existing == IO_REPLACE ? rename(draft, path) : link(draft, path)) == 0;
    if (!placed)
        fail_errno(err, "cannot write %s", path);
    if (!placed || existing != IO_REPLACE)
        unlink(draft);
    return placed && sync_folder_of(path, err);
}

bool io_make_folders(const char *path, mode_t mode, struct error *err)
{
    char part[PATH_MAX];
    const size_t len = strlen(path);
    if (len >= sizeof part)
        return fail(err, ERR_INVALID, "the path is too long: %s", path);
    for (size_t end = 1; end <= len; end++) {
        if (end < len && path[end] != '/')
            continue;
        snprintf(part, sizeof part, "%.*s", (int)end, path);
        if (mkdir(part, mode) != 0 && errno != EEXIST)
            return fail_errno(err, "cannot create %s", part);
    }
    return true;
}

bool io_state_path(const char *name, char path[static PATH_MAX])
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    if (state && state[0] == '/')
        return snprintf(path, PATH_MAX, "%s/warden/%s", state, name) < PATH_MAX;
    return home && home[0] == '/' &&
           snprintf(path, PATH_MAX, "%s/.local/state/warden/%s", home, name) < PATH_MAX;
}

bool io_beside(struct arena *arena, const char *file, struct str path, struct str *out,
               struct error *err)
{
    const struct str folder = str_starts(path, STR("/")) ? STR("") : folder_of(file);
    return arena_printf(arena, out, err, "%.*s%.*s", STR_ARG(folder), STR_ARG(path));
}

bool io_sibling_program(struct arena *arena, const char *name, struct str *out, struct error *err)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return fail_errno(err, "cannot find this program's own file");
    if (!io_beside(arena, self, str_from(name), out, err))
        return false;
    return access(out->ptr, X_OK) == 0 ||
           fail_errno(err, "%s must be installed beside this program, as %s", name, out->ptr);
}

/* Returns whether the line has anything but blanks. */
static bool read_line(FILE *in, struct buf *line)
{
    bool filled = false;
    bool carriage_return = false; /* held back, in case it is the last byte */
    size_t count = 0;
    for (int c = getc_unlocked(in); c != EOF && c != '\n'; c = getc_unlocked(in)) {
        if (carriage_return)
            buf_add_byte(line, '\r');
        carriage_return = c == '\r';
        if (!carriage_return)
            buf_add_byte(line, (char)c);
        filled |= c != ' ' && c != '\t' && c != '\r';
        if (++count == 3 && str_is((struct str){line->ptr, line->len}, "\xEF\xBB\xBF")) {
            buf_clear(line);
            filled = false;
        }
    }
    return filled;
}

bool io_next_line(FILE *in, struct buf *line)
{
    while (!feof(in) && !ferror(in)) {
        buf_clear(line);
        if (read_line(in, line))
            return true;
    }
    return false;
}
