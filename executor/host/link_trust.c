#include "executor/host/link_trust.h"

#include "executor/sandbox/sandbox_spec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct folders {
    struct str *items;
    size_t count;
};

struct link_trust {
    struct arena *arena;
    bool trusts_rules;
    struct folders named;   /* where executor.mounts leads, through any link */
    struct folders listed;  /* those of them that it leads to through none of a job's */
    struct folders leading; /* each folder on the way to them */
};

static bool add_folder(struct arena *arena, struct folders *folders, const char *path,
                       struct error *err)
{
    struct str *added = ARENA_PUSH(arena, folders->items, folders->count, err);
    return added && arena_copy(arena, str_from(path), added, err);
}

static bool lies_in_any(struct str path, struct folders folders)
{
    for (size_t i = 0; i < folders.count; i++)
        if (sandbox_spec_lies_in(path, folders.items[i]))
            return true;
    return false;
}

static bool may_be_mounted(const struct link_trust *trust, struct str folder)
{
    const struct str_list leading = {trust->leading.items, trust->leading.count};
    return lies_in_any(folder, trust->named) ||
           (trust->trusts_rules && !str_list_has(leading, folder));
}

/* A root executor's job acts as the owner of its mount, and an owner can change the mode. */
static bool may_be_written(const char *folder)
{
    struct stat status;
    if (stat(folder, &status) < 0 || faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0)
        return true;
    return errno != EROFS && (errno != EACCES || geteuid() == 0 || status.st_uid == geteuid());
}

/* In a folder further up, a job could have moved the link's own. None may write to the root. */
static bool check_link(void *context, const char *link, struct error *err)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", link);
    for (char *slash; (slash = strrchr(folder, '/')) != folder;) {
        *slash = '\0';
        if (may_be_mounted(context, str_from(folder)) && may_be_written(folder))
            return fail(err, ERR_INVALID,
                        "%s is a symbolic link that a job could have made. If it is yours, name "
                        "its target in the rules and in executor.mounts instead",
                        link);
    }
    return true;
}

static bool note_leading(void *context, const char *folder, struct error *err)
{
    struct link_trust *trust = context;
    return add_folder(trust->arena, &trust->leading, folder, err);
}

bool link_trust_new(struct arena *arena, const struct config *config, struct link_trust **out,
                    struct error *err)
{
    struct link_trust *trust = *out = ARENA_NEW(arena, struct link_trust, 1, err);
    if (!trust)
        return false;
    *trust =
        (struct link_trust){arena, .trusts_rules = config_flag(config, "executor.trust_rules")};

    const struct str_list paths = config_list(config, "executor.mounts");
    char real[PATH_MAX];
    for (size_t i = 0; i < paths.count; i++)
        if (realpath(paths.items[i].ptr, real) && !add_folder(arena, &trust->named, real, err))
            return false;
    /* One may lie in another, where a job can replace it. It then permits nothing. */
    const struct path_walk_steps steps = {note_leading, check_link, trust, NULL};
    struct error ignored;
    for (size_t i = 0; i < paths.count; i++)
        if (path_walk(paths.items[i].ptr, steps, real, &ignored) &&
            !add_folder(arena, &trust->listed, real, err))
            return false;
    return true;
}

bool link_trust_resolve(struct link_trust *trust, const char *path, char real[PATH_MAX],
                        struct error *err)
{
    const struct path_walk_steps steps = {.follow = check_link, .context = trust};
    return path_walk(path, steps, real, err);
}

bool link_trust_is_listed(const struct link_trust *trust, struct str real)
{
    return lies_in_any(real, trust->listed);
}

bool link_trust_check_writable(const struct link_trust *trust, struct str real, struct error *err)
{
    if (str_is(real, "/"))
        return fail(err, ERR_INVALID, "no job may write to all of /; mount a folder in it");
    for (size_t i = 0; i < trust->leading.count; i++)
        if (sandbox_spec_lies_in(trust->leading.items[i], real) &&
            !link_trust_is_listed(trust, real))
            return fail(err, ERR_INVALID,
                        "a job that writes to %.*s could replace a folder of executor.mounts; list "
                        "it there too",
                        STR_ARG(real));
    return true;
}
