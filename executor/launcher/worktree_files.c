#include "executor/launcher/worktree_files.h"

#include "executor/launcher/mounts.h"
#include "executor/launcher/root.h"

/* The file is made beside the repository's mount. */
static bool cover(const struct sandbox_mount *repository, const char *name, struct str at,
                  const char *prefix, struct str path, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str file, text;
    if (!arena_printf(&arena, &file, err, "%s-%s", repository->at.ptr, name) ||
        !arena_printf(&arena, &text, err, "%s%s\n", prefix, path.ptr))
        return false;
    CLEANUP(closep)
    const int tree = root_add_file(file.ptr, text) ? mounts_copy(file.ptr, false) : -1;
    return tree >= 0 ? mounts_attach(&(struct sandbox_mount){.at = at}, tree, err)
                     : fail_errno(err, "cannot write %s", file.ptr);
}

bool worktree_files_cover(const struct sandbox_spec *spec, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str own, back;
    for (const struct sandbox_mount *each = spec->mounts; each < spec->mounts + spec->mount_count;
         each++)
        if (each->git_file.len && (!arena_printf(&arena, &own, err, "%s/worktrees/%s", each->at.ptr,
                                                 each->worktree.ptr) ||
                                   !arena_printf(&arena, &back, err, "%s/gitdir", own.ptr) ||
                                   !cover(each, "there", each->git_file, "gitdir: ", own, err) ||
                                   !cover(each, "back", back, "", each->git_file, err)))
            return false;
    return true;
}
