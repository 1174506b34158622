#include "executor/staging/layer.h"

#include "common/io.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STATE "state"
#define NAMES_BYTES (256 * MIB)

enum {
    PAGE_BYTES = 4096,
    SHORT_LINK_BYTES = 127, /* file systems keep these in the inode */
    SPARE_ENTRIES = 1000,   /* beyond one for each page */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hosts share states and journals");

struct file_path {
    char text[64];
};

static struct file_path path_of(int folder, const char *name)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", path_fd_path(folder).text, name);
    return path;
}

static bool damaged(struct error *err)
{
    return fail(err, ERR_INTERNAL, "the session's stored files are damaged");
}

/* One that is missing is empty. */
static bool read_file(const struct layer *layer, const char *name, struct arena *arena,
                      struct str *out, struct error *err)
{
    *out = STR("");
    return (faccessat(layer->folder, name, F_OK, 0) < 0 && errno == ENOENT) ||
           io_read_file(arena, path_of(layer->folder, name).text, arena->limit, out, err);
}

bool layer_write_file(int folder, const char *name, struct str bytes, struct error *err)
{
    return io_write_file(path_of(folder, name).text, bytes, 0600, IO_REPLACE, err);
}

bool layer_write_state(int folder, const struct layer_state *state, struct error *err)
{
    return layer_write_file(folder, STATE, (struct str){(const char *)state, sizeof *state}, err);
}

bool layer_read_state(struct layer *layer, struct error *err)
{
    layer->state = (struct layer_state){0};
    CLEANUP(closep) const int fd = openat(layer->folder, STATE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || fail_errno(err, "cannot read the session's layer");
    return read(fd, &layer->state, sizeof layer->state) == sizeof layer->state || damaged(err);
}

bool layer_give_to_job(int folder, const char *name)
{
    if (geteuid() != 0)
        return true;
    const struct sandbox_user job = sandbox_host_user();
    return fchownat(folder, name, job.uid, job.gid, AT_SYMLINK_NOFOLLOW) == 0;
}

/* One that is still root's was left by a crash. */
static bool make_for_job(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != 0)
        return true;
    return (mkdirat(folder, name, 0700) == 0 || errno == EEXIST) &&
           fchmodat(folder, name, 0755, 0) == 0 && layer_give_to_job(folder, name);
}

bool layer_clear_scratch(const struct layer *layer)
{
    return faccessat(layer->folder, LAYER_UNMERGED, F_OK, 0) == 0 ||
           tree_remove(layer->folder, SANDBOX_LAYER_SCRATCH "/" SANDBOX_LAYER_JOB);
}

bool layer_open(int session, struct layer *layer, struct error *err)
{
    const int flags = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    layer->tree = layer->real = layer->index = layer->folder = -1;
    if ((mkdirat(session, layer->name, 0700) < 0 && errno != EEXIST) ||
        (layer->folder = openat(session, layer->name, O_RDONLY | flags)) < 0 ||
        !make_for_job(layer->folder, SANDBOX_LAYER_TREE) ||
        !make_for_job(layer->folder, SANDBOX_LAYER_SCRATCH) || !layer_clear_scratch(layer) ||
        (layer->is_workspace && !make_for_job(layer->folder, LAYER_EMPTY)) ||
        (layer->tree = openat(layer->folder, SANDBOX_LAYER_TREE, O_PATH | flags)) < 0)
        return fail_errno(err, "cannot open the session's layer");
    return layer_read_state(layer, err);
}

void layer_close(struct layer *layer)
{
    /* If this fails, so will the next layer_open(), and say why. */
    const bool removed = layer_clear_scratch(layer);
    (void)removed;
    closep(&layer->tree);
    closep(&layer->real);
    closep(&layer->index);
    closep(&layer->folder);
    layer->tree = layer->real = layer->index = layer->folder = -1;
}

bool layer_is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

void layer_count(struct layer_state *state, const struct stat *status, int sign)
{
    const bool takes_room = S_ISREG(status->st_mode) ||
                            (S_ISLNK(status->st_mode) && status->st_size > SHORT_LINK_BYTES);
    /* More than any `disk`, and little enough to be added up. */
    const int64_t size = status->st_size < INT64_C(1) << 57 ? status->st_size : INT64_C(1) << 57;
    state->entries += sign;
    if (takes_room)
        state->bytes += sign * ((size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES);
}

bool layer_fits(const struct layer_state *state, int64_t disk)
{
    return state->bytes < disk + PAGE_BYTES && state->entries <= disk / PAGE_BYTES + SPARE_ENTRIES;
}

struct digest layer_hash(int folder, const char *name)
{
    struct stat status;
    struct digest digest = {0};
    struct error ignored;
    CLEANUP(closep) const int handle = path_fd_find(folder, name, &status);
    if (handle >= 0 && S_ISLNK(status.st_mode)) {
        char target[PATH_MAX];
        const ssize_t len = readlinkat(handle, "", target, sizeof target);
        return len < 0 ? digest : digest_of((struct str){target, (size_t)len});
    }
    CLEANUP(closep)
    const int fd = handle >= 0 && S_ISREG(status.st_mode) ? path_fd_open(handle) : -1;
    return fd >= 0 && pinned_hash(fd, -1, &digest, &ignored) ? digest : (struct digest){0};
}

/* "MODE SHA256 PATH" and a NUL. */
void layer_put_base(struct buf *out, const struct layer_base *base)
{
    buf_printf(out, "%u %s ", base->mode & (S_IFMT | ACCESSPERMS), base->sha256.hex);
    buf_add(out, base->path);
    buf_add_byte(out, '\0');
}

static bool parse_base(struct str record, struct layer_base *out)
{
    struct str mode, sha256;
    int64_t number = 0;
    if (!str_cut(record, ' ', &mode, &record) || !str_cut(record, ' ', &sha256, &out->path) ||
        !str_to_int(mode, &number) || (sha256.len && sha256.len != sizeof out->sha256.hex - 1))
        return false;
    out->mode = (mode_t)number;
    memcpy(out->sha256.hex, sha256.ptr, sha256.len);
    return true;
}

static int compare_paths(const void *a, const void *b)
{
    return str_compare(((const struct layer_base *)a)->path, ((const struct layer_base *)b)->path);
}

/* Of two for one path, the later comes first. */
static int compare_records(const void *a, const void *b)
{
    const struct layer_base *one = a, *other = b;
    const int order = compare_paths(a, b);
    return order ? order : one->path.ptr > other->path.ptr ? -1 : 1;
}

bool layer_parse_bases(struct str text, struct arena *arena, struct layer_bases *out,
                       struct error *err)
{
    const size_t count = str_count(text, STR("\0"));
    struct layer_base *items = ARENA_NEW(arena, struct layer_base, count, err);
    if (!items)
        return false;
    struct str record;
    for (size_t i = 0; i < count; i++)
        if (!str_cut(text, '\0', &record, &text) || !parse_base(record, &items[i]))
            return damaged(err);
    qsort(items, count, sizeof *items, compare_records);
    *out = (struct layer_bases){items, 0};
    for (size_t i = 0; i < count; i++)
        if (!out->count || !str_equal(items[i].path, items[out->count - 1].path))
            items[out->count++] = items[i];
    return !text.len || damaged(err);
}

bool layer_read_bases(const struct layer *layer, struct arena *arena, struct layer_bases *out,
                      struct error *err)
{
    struct str text;
    const size_t len = (size_t)layer->state.bases_len;
    return read_file(layer, LAYER_BASES, arena, &text, err) && (text.len >= len || damaged(err)) &&
           layer_parse_bases(str_slice(text, 0, len), arena, out, err);
}

const struct layer_base *layer_base_of(struct layer_bases bases, struct str path)
{
    const struct layer_base key = {.path = path};
    return bases.count ? bsearch(&key, bases.items, bases.count, sizeof key, compare_paths) : NULL;
}

bool layer_read_names(const struct layer *layer, const char *file, struct arena *arena,
                      struct str_list *out, struct error *err)
{
    struct str text;
    if (!read_file(layer, file, arena, &text, err))
        return false;
    const size_t count = str_count(text, STR("\0"));
    struct str *names = ARENA_NEW(arena, struct str, count, err);
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++)
        str_cut(text, '\0', &names[i], &text);
    *out = str_sort(names, count);
    return true;
}

bool layer_add_names(const struct layer *layer, const char *file, struct str_list names,
                     struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * NAMES_BYTES);
    CLEANUP(buf_release) struct buf all = buf_with_limit(NAMES_BYTES);
    struct str_list known = {0};
    struct str text;
    if (names.count && !layer_read_names(layer, file, &arena, &known, err))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!str_sorted_has(known, names.items[i])) {
            buf_add(&all, names.items[i]);
            buf_add_byte(&all, '\0');
        }
    if (!all.len)
        return buf_finish(&all, &text, err);
    for (size_t i = 0; i < known.count; i++)
        buf_add(&all, (struct str){known.items[i].ptr, known.items[i].len + 1});
    return buf_finish(&all, &text, err) && layer_write_file(layer->folder, file, text, err);
}
