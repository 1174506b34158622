#include "common/path_walk.h"

#include "common/str.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

/* A path that is being resolved: `done` has no link in it, and is empty for the root. */
struct walk {
    struct path_walk_steps steps;
    char done[PATH_MAX], rest[PATH_MAX];
    int links;
    bool may_be_missing;
};

static bool fail_walk(const struct walk *walk, int cause, struct error *err)
{
    errno = cause;
    return fail_errno(err, "%s", walk->done);
}

/* What is left to resolve becomes `first`, and then what was left. */
static bool prepend(struct walk *walk, const char *first, struct error *err)
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%s/%s", first, walk->rest) >= (int)sizeof joined)
        return fail_walk(walk, ENAMETOOLONG, err);
    memcpy(walk->rest, joined, strlen(joined) + 1);
    return true;
}

static void step_up(struct walk *walk)
{
    char *slash = strrchr(walk->done, '/');
    if (slash)
        *slash = '\0';
}

static bool follow_link(struct walk *walk, struct error *err)
{
    char target[PATH_MAX] = "";
    if (readlink(walk->done, target, sizeof target - 1) < 0)
        return errno == EINVAL ||
               (walk->may_be_missing && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) ||
               fail_walk(walk, errno, err);
    if (++walk->links > MAX_LINKS)
        return fail_walk(walk, ELOOP, err);
    if (target[0] == '/' && walk->steps.translate)
        walk->steps.translate(walk->steps.context, target);
    if ((walk->steps.follow && !walk->steps.follow(walk->steps.context, walk->done, err)) ||
        !prepend(walk, target, err))
        return false;
    if (target[0] == '/')
        walk->done[0] = '\0';
    else
        step_up(walk);
    return true;
}

static bool step(struct walk *walk, struct error *err)
{
    struct str name, after;
    str_cut(str_from(walk->rest), '/', &name, &after);
    const bool descends = name.len && !str_is(name, ".") && !str_is(name, "..");
    const size_t len = strlen(walk->done), room = sizeof walk->done - len;
    if (str_is(name, ".."))
        step_up(walk);
    if (descends && len && walk->steps.enter &&
        !walk->steps.enter(walk->steps.context, walk->done, err))
        return false;
    if (descends && snprintf(walk->done + len, room, "/%.*s", STR_ARG(name)) >= (int)room)
        return fail_walk(walk, ENAMETOOLONG, err);
    const char *rest = after.len ? after.ptr : "";
    memmove(walk->rest, rest, strlen(rest) + 1);
    return !descends || follow_link(walk, err);
}

static bool resolve(struct walk *walk, const char *path, char real[PATH_MAX], struct error *err)
{
    if (!prepend(walk, path, err))
        return false;
    if (path[0] != '/' && !getcwd(real, PATH_MAX))
        return fail_errno(err, "the working directory");
    if (path[0] != '/' && !prepend(walk, real, err))
        return false;
    while (walk->rest[0])
        if (!step(walk, err))
            return false;
    snprintf(real, PATH_MAX, "%s", walk->done[0] ? walk->done : "/");
    return true;
}

bool path_walk(const char *path, struct path_walk_steps steps, char real[PATH_MAX],
               struct error *err)
{
    return resolve(&(struct walk){.steps = steps}, path, real, err);
}

bool path_walk_missing(const char *path, char real[PATH_MAX], struct error *err)
{
    return resolve(&(struct walk){.may_be_missing = true}, path, real, err);
}
