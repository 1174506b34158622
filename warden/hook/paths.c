#include "warden/hook/paths.h"

#include "common/path_walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool paths_join(struct arena *arena, struct str from, struct str path, struct str *out,
                struct error *err)
{
    if (str_has(path, '\0') || path.len >= PATH_MAX)
        return fail(err, ERR_INVALID, "a path has a NUL, or %d bytes or more", PATH_MAX);
    if (str_is(path, "~") || str_starts(path, STR("~/"))) {
        from = str_from(getenv("HOME"));
        if (!str_starts(from, STR("/")))
            return fail(err, ERR_INVALID, "HOME is not set; write the path without ~");
        path = str_skip(path, 2);
    }
    return str_starts(path, STR("/"))
               ? arena_copy(arena, path, out, err)
               : arena_printf(arena, out, err, "%.*s/%.*s", STR_ARG(from), STR_ARG(path));
}

bool paths_resolve(struct arena *arena, struct str path, struct str *out, struct error *err)
{
    char real[PATH_MAX];
    return arena_copy(arena, path, &path, err) && path_walk_missing(path.ptr, real, err) &&
           arena_copy(arena, str_from(real), out, err);
}

static size_t last_slash(struct str path)
{
    const char *slash = path.len > 0 ? memrchr(path.ptr, '/', path.len) : NULL;
    return slash ? (size_t)(slash - path.ptr) : 0;
}

static bool drop_dots(struct arena *arena, struct str path, struct str *out, struct error *err)
{
    char *text = ARENA_NEW(arena, char, path.len + 2, err);
    if (!text)
        return false;
    size_t len = 0;
    for (struct str name; path.len > 0;) {
        str_cut(path, '/', &name, &path);
        if (str_is(name, "..")) {
            len = last_slash((struct str){text, len});
        } else if (name.len > 0 && !str_is(name, ".")) {
            text[len++] = '/';
            memcpy(text + len, name.ptr, name.len);
            len += name.len;
        }
    }
    *out = len > 0 ? (struct str){text, len} : STR("/");
    return true;
}

static bool lies_in(struct str path, struct str folder)
{
    return str_starts(path, folder) &&
           (folder.len == 1 || str_starts(str_skip(path, folder.len), STR("/")));
}

bool paths_behind_link(struct arena *arena, struct str project, struct str from, struct str word,
                       struct str *out, struct error *err)
{
    *out = (struct str){0};
    char path[PATH_MAX];
    struct stat status;
    if (snprintf(path, sizeof path, "%s/%.*s", str_starts(word, STR("/")) ? "" : from.ptr,
                 STR_ARG(word)) >= (int)sizeof path ||
        stat(path, &status) < 0)
        return true;
    struct str written, real;
    if (!drop_dots(arena, str_from(path), &written, err))
        return false;
    if (!lies_in(written, project))
        return true;
    if (!paths_resolve(arena, str_from(path), &real, err))
        return false;
    const bool is_program = S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
    if (!str_equal(real, written) && (!is_program || lies_in(real, project)))
        *out = real;
    return true;
}

static bool resolve_both(struct arena *arena, struct str path, struct str out[2], struct error *err)
{
    const size_t name_at = last_slash(path) + 1;
    struct str folder;
    return paths_resolve(arena, path, &out[0], err) &&
           paths_resolve(arena, str_slice(path, 0, name_at), &folder, err) &&
           arena_printf(arena, &out[1], err, "%s/%.*s", folder.ptr,
                        STR_ARG(str_skip(path, name_at))) &&
           drop_dots(arena, out[1], &out[1], err) && arena_copy(arena, out[1], &out[1], err);
}

bool paths_names(struct arena *arena, struct str path, struct str out[PATHS_NAMES],
                 struct error *err)
{
    return resolve_both(arena, path, out, err) && drop_dots(arena, path, &path, err) &&
           resolve_both(arena, path, out + 2, err);
}
