#include "executor/staging/worktree_mounts.h"

#include "common/log.h"
#include "executor/sandbox/sandbox.h"
#include "executor/staging/git_worktree.h"
#include "executor/staging/hide_job.h"

#include <unistd.h>

/* Two mounts of the same files must not differ in what may be done to them, nor have a layer. */
static bool check_alone(const struct sandbox_spec *spec, const struct sandbox_mount *mount,
                        struct error *err)
{
    for (const struct sandbox_mount *other = spec->mounts; other < spec->mounts + spec->mount_count;
         other++)
        if ((sandbox_spec_lies_in(mount->host, other->host) ||
             sandbox_spec_lies_in(other->host, mount->host)) &&
            (mount->staged || other->staged || mount->write != other->write))
            return fail(err, ERR_INVALID, "the mount at %s has files of it", other->at.ptr);
    return true;
}

static bool admit(const struct host_paths *paths, const struct sandbox_spec *spec,
                  struct sandbox_mount *mount, struct arena *arena, struct error *err)
{
    const bool writes = sandbox_spec_may_write(mount);
    return host_paths_admit(paths, &mount->host, writes ? HOST_MOUNT_WRITABLE : HOST_MOUNT, arena,
                            err) &&
           check_alone(spec, mount, err) &&
           (access(mount->host.ptr, writes ? W_OK : R_OK) == 0 ||
            fail_errno(err, "cannot use %s", mount->host.ptr));
}

static bool add_for(const struct host_paths *paths, struct sandbox_spec *spec,
                    const struct sandbox_mount *checkout, struct arena *arena, struct error *err)
{
    struct git_worktree worktree;
    if (!git_worktree_find(checkout->host.ptr, &worktree))
        return true;
    struct sandbox_mount mount = {str_from(worktree.repository), .write = checkout->write,
                                  .staged = checkout->staged};
    struct str_list globs;
    if (!arena_printf(arena, &mount.at, err, SANDBOX_REPOSITORIES "/%zu/.git", spec->mount_count) ||
        !arena_printf(arena, &mount.git_file, err, "%s/.git", checkout->at.ptr) ||
        !arena_copy(arena, str_from(worktree.name), &mount.worktree, err) ||
        !hide_job_globs(spec->hide, arena, &globs, err))
        return false;
    if (hide_matches(globs, mount.git_file) ||
        !str_equal(sandbox_spec_mount_of(spec, mount.git_file)->at, checkout->at))
        return true;
    struct error why = {0};
    if (sandbox_spec_lies_in(checkout->host, mount.host))
        error_set(&why, ERR_INVALID, "it lies in that, where other worktrees may have their files");
    else if (admit(paths, spec, &mount, arena, &why))
        return sandbox_spec_add_mount(spec, mount, err);
    log_warning("git will not work in %s, a worktree, without its repository: %s",
                checkout->host.ptr, why.text);
    return true;
}

bool worktree_mounts_add(const struct host_paths *paths, struct sandbox_spec *spec,
                         struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (spec->mounts[i].git_file.len)
            return fail(err, ERR_INVALID, "no action can name a mount's `git_file`");
    /* Mounts are sorted, so a new one can come before its checkout. A module runs no git. */
    for (size_t i = 0; i < spec->mount_count && !spec->pinned.module_file.len; i++) {
        const struct sandbox_mount checkout = spec->mounts[i];
        if (!checkout.git_file.len && !add_for(paths, spec, &checkout, arena, err))
            return false;
        i += spec->mounts[i].at.ptr != checkout.at.ptr;
    }
    return true;
}
