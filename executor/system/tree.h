/* tree - walk, open and remove what lies in a folder that a job has filled.
 *
 * Trust:   names, modes and depth are hostile. No link is followed. Where a mode keeps us out of
 *          what we own, it is widened for the moment and put back; so nobody else may be using the
 *          tree. No error quotes a name.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <limits.h>
#include <sys/stat.h>

enum { TREE_MAX_DEPTH = 64, TREE_PATH_BYTES = (TREE_MAX_DEPTH + 1) * (NAME_MAX + 1) };

struct tree_entry {
    int folder; /* that holds it */
    const char *name;
    struct str path; /* from the top, with no slash in front; a NUL follows */
    struct stat status;
    bool skip; /* a visitor sets this to stay out of a folder */
};

typedef bool tree_visit_fn(void *context, struct tree_entry *entry, struct error *err);

/* Visits all that is beneath `top`, in no set order, but a folder before its entries. Ends at the
 * first visit that fails, and with ERR_INVALID at a folder that is over TREE_MAX_DEPTH deep. */
MUST_CHECK bool tree_walk(int top, tree_visit_fn *visit, void *context, struct error *err);

/* The same for a tree that others are using. It changes no mode, and passes over what it cannot
 * read or what lies too deep. */
MUST_CHECK bool tree_walk_readable(int top, tree_visit_fn *visit, void *context, struct error *err);

/* A folder that we may list and change until tree_leave(). */
struct tree_folder {
    int fd; /* open for reading, or -1 with errno set */
    bool widened;
    mode_t mode;
};
#define TREE_NO_FOLDER ((struct tree_folder){.fd = -1})
struct tree_folder tree_enter(int parent, const char *name);
void tree_leave(struct tree_folder *folder);

/* The rest return -1 or false, with errno set. */

/* Opens a relative path of any length. With O_PATH a link at its end gives the link itself. */
int tree_open(int top, const char *path, int flags);
/* Removes an entry and all that is beneath it, however deep. One that is missing is fine. */
MUST_CHECK bool tree_remove(int folder, const char *name);
