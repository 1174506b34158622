#include "warden/policy/syntax/path.h"

#include "common/text.h"

#include <string.h>

bool path_is_absolute(struct str path)
{
    return str_starts(path, STR("/"));
}

static bool add_segments(char *folded, size_t *len, struct str rest, struct error *err)
{
    if (text_has_control(rest))
        return fail(err, ERR_INVALID, "must not have a control character");
    while (rest.len > 0) {
        struct str segment;
        str_cut(rest, '/', &segment, &rest);
        if (str_is(segment, ".."))
            return fail(err, ERR_INVALID, "must not have a \"..\" segment; name the place itself");
        if (segment.len == 0 || str_is(segment, "."))
            continue;
        folded[(*len)++] = '/';
        memcpy(folded + *len, segment.ptr, segment.len);
        *len += segment.len;
    }
    return true;
}

bool path_fold(struct arena *arena, struct str base, struct str path, struct str *out,
               struct error *err)
{
    if (path.len == 0)
        return fail(err, ERR_INVALID, "must not be empty");
    if (path_is_absolute(path))
        base = (struct str){0};
    else if (!path_is_absolute(base))
        return fail(err, ERR_INVALID, "must be an absolute path, which starts with \"/\"");

    size_t len = 0;
    char *folded = ARENA_NEW(arena, char, base.len + path.len + 2, err);
    if (!folded || !add_segments(folded, &len, base, err) || !add_segments(folded, &len, path, err))
        return false;
    *out = len > 0 ? (struct str){folded, len} : STR("/");
    return true;
}

bool path_is_under(struct str path, struct str folder)
{
    if (str_is(folder, "/"))
        return true;
    return str_starts(path, folder) && (path.len == folder.len || path.ptr[folder.len] == '/');
}
