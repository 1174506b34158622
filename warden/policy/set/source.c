#include "warden/policy/set/source.h"

#include "common/embedded.h"
#include "common/io.h"
#include "warden/policy/names.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_MAX_BYTES (16 * MIB)

DEFINE_CLEANUP(DIR *, closedir)

bool source_is_path(struct str name)
{
    return str_has(name, '/') || str_has(name, '.');
}

static bool add(struct sources *sources, const char *name, struct source source,
                const struct node **out, struct error *err)
{
    if (!node_parse(sources->arena, name, source.text, out, err))
        return false;
    struct source *added = ARENA_PUSH(sources->arena, sources->items, sources->count, err);
    if (!added)
        return false;
    *added = source;
    added->root = *out;
    added->name = str_from((*out)->file);
    return true;
}

bool source_read_file(struct sources *sources, const char *path, const struct node **out,
                      struct error *err)
{
    *out = NULL;
    if (sources->observer)
        sources->observer->reading(sources->observer->context, path);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(err, "cannot open %s", path);
    for (size_t i = 0; i < sources->count; i++) {
        const struct source *old = &sources->items[i];
        if (!old->built_in && old->device == status.st_dev && old->inode == status.st_ino) {
            *out = old->root;
            return true;
        }
    }
    struct source source = {.device = status.st_dev, .inode = status.st_ino};
    return io_read_file(sources->arena, path, FILE_MAX_BYTES, &source.text, err) &&
           add(sources, path, source, out, err);
}

bool source_read_built_in(struct sources *sources, const char *folder, const char *what,
                          const struct node *name, const struct node **out, struct error *err)
{
    *out = NULL;
    struct names known = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        const struct str path = str_from(file->path);
        if (!str_starts(path, str_from(folder)))
            continue;
        const struct str stem = str_slice(path, strlen(folder), path.len - STR(".yaml").len);
        if (!names_add(sources->arena, &known, stem, err))
            return false;
        if (!str_equal(stem, name->text))
            continue;
        for (size_t i = 0; i < sources->count; i++) {
            if (sources->items[i].text.ptr == file->start) {
                *out = sources->items[i].root;
                return true;
            }
        }
        return add(sources, file->path,
                   (struct source){.text = embedded_content(file), .built_in = true}, out, err);
    }
    return node_fail_unknown(name, what, names_list(known), err);
}

bool source_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool ends_caseless(struct str name, const char *suffix)
{
    const size_t len = strlen(suffix);
    return name.len > len && str_is_caseless(str_skip(name, name.len - len), suffix);
}

static bool is_listed(struct str name, enum source_listing listing)
{
    const bool has_cases = ends_caseless(name, SOURCE_CASES) || ends_caseless(name, ".cases.yml");
    return !str_starts(name, STR(".")) && has_cases == (listing == SOURCE_CASE_FILES) &&
           (ends_caseless(name, ".yaml") || ends_caseless(name, ".yml"));
}

bool source_list(struct arena *arena, const char *folder, enum source_listing listing,
                 struct str_list *out, struct error *err)
{
    CLEANUP(closedirp) DIR *dir = opendir(folder);
    if (!dir)
        return fail_errno(err, "cannot open %s", folder);
    const char *slash = str_ends(str_from(folder), STR("/")) ? "" : "/";
    struct str *paths = NULL;
    size_t count = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own
    for (const struct dirent *entry; errno = 0, (entry = readdir(dir));) {
        if (!is_listed(str_from(entry->d_name), listing))
            continue;
        struct str *path = ARENA_PUSH(arena, paths, count, err);
        if (!path || !arena_printf(arena, path, err, "%s%s%s", folder, slash, entry->d_name))
            return false;
    }
    if (errno != 0)
        return fail_errno(err, "cannot read %s", folder);
    names_sort(paths, count, sizeof *paths);
    *out = (struct str_list){paths, count};
    return true;
}

const struct source *source_of(const struct sources *sources, const struct node *node)
{
    size_t i = 0;
    while (i < sources->count && sources->items[i].root->file != node->file)
        i++;
    REQUIRE(i < sources->count);
    return &sources->items[i];
}

bool source_digest(const struct sources *sources, struct digest *out, struct error *err)
{
    CLEANUP(buf_release) struct buf lines = buf_with_limit(FILE_MAX_BYTES);
    for (size_t i = 0; i < sources->count; i++)
        buf_printf(&lines, "%s\n", digest_of(sources->items[i].text).hex);
    struct str text;
    if (!buf_finish(&lines, &text, err))
        return false;
    *out = digest_of(text);
    return true;
}
