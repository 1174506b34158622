/* path_walk - realpath(), with a say for the caller at each step.
 *
 * Errors:  that of a step, or of the file system with the path so far. errno is set for the latter.
 */
#pragma once
#include "common/error.h"

#include <limits.h>

/* Any may be NULL. No path that they are given leads through a link. */
struct path_walk_steps {
    /* Before a name is looked up in a folder, unless that is the root. */
    bool (*enter)(void *context, const char *folder, struct error *err);
    /* Before a link is followed. */
    bool (*follow)(void *context, const char *link, struct error *err);
    void *context;
    /* May put another path in the place of a link's absolute target. */
    void (*translate)(void *context, char target[PATH_MAX]);
};

/* A relative path starts from the working directory. */
MUST_CHECK bool path_walk(const char *path, struct path_walk_steps steps, char real[PATH_MAX],
                          struct error *err);
/* The same with no steps, for a file that need not exist: a name that cannot be seen is no link. */
MUST_CHECK bool path_walk_missing(const char *path, char real[PATH_MAX], struct error *err);
