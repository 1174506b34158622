#include "warden/policy/run/host_path.h"

#include "common/io.h"
#include "warden/policy/condition.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"

#include <stdlib.h>

/* Moves the "../" that the path starts with into `start`, where the file system resolves them. */
static bool find_start(struct arena *arena, const struct node *node, struct host_path *path,
                       struct error *err)
{
    struct str rest = path->text, segment, after;
    for (str_cut(rest, '/', &segment, &after); str_is(segment, "..") || str_is(segment, ".");
         str_cut(rest, '/', &segment, &after))
        rest = after;
    const struct str climb = str_slice(path->text, 0, path->text.len - rest.len);
    struct str folder;
    if (!io_beside(arena, node->file, climb.len > 0 ? climb : STR("."), &folder, err) ||
        !arena_printf(arena, &path->text, err, "./%.*s", STR_ARG(rest)))
        return false;
    CLEANUP(freep) char *real = realpath(folder.ptr, NULL);
    if (!real)
        return fail_errno(err, "starts from %s", folder.ptr);
    return arena_copy(arena, str_from(real), &path->start, err);
}

bool host_path_fill(struct arena *arena, const struct host_path *path, const struct scope *scope,
                    struct str *out, struct error *err)
{
    return scope_fill(arena, scope, path->text, out, err) &&
           path_fold(arena, path->start, *out, out, err);
}

bool host_path_load(struct arena *arena, const struct node *node, struct host_path *out,
                    struct error *err)
{
    *out = (struct host_path){0};
    if (!node_text(node, &out->text, err))
        return false;
    struct str example;
    const bool is_relative = out->text.len > 0 && !path_is_absolute(out->text);
    return ((!is_relative || find_start(arena, node, out, err)) &&
            host_path_fill(arena, out, &scope_example, &example, err)) ||
           condition_blame(node, err);
}
