/* git_view - read the files of a checkout as a session sees them: its layer over the real folder.
 *
 * Trust:   no link is followed, and only plain files and folders are opened.
 */
#pragma once
#include "common/arena.h"

#include <limits.h>
#include <sys/stat.h>

/* The repository of a linked worktree (git_worktree.h), with a layer of its own. */
struct git_link {
    int layer, real;
    struct str worktree;
};

struct git_view {
    int layer, real;             /* -1 to leave one out */
    const struct str_list *only; /* NULL, or the sorted paths for which the layer counts */
    const struct git_link
        *link; /* NULL, or what is shown as a plain checkout's ".git" at the top */
};
/* The same with only one of its two sides. */
struct git_view git_view_real(struct git_view view);
struct git_view git_view_layer(struct git_view view);

/* Relative; "" is the top. One that is too long becomes a name that nothing has. */
struct git_path {
    char text[PATH_MAX];
};
struct git_path git_path_join(struct str folder, struct str name);
#define GIT_PATH(folder, name) str_from(git_path_join(folder, name).text)
/* What is before the last slash, or "". */
struct str git_path_parent(struct str path);

/* An O_PATH descriptor, or -1 with errno set: ENOENT if nothing is there or a link is on the way.
 */
int git_view_find(struct git_view view, struct str path, struct stat *status);
/* A folder of the real side's, for reading; else -1. */
int git_view_open_real_folder(struct git_view view, struct str path);
/* S_IFREG or the like; 0 if it cannot be found. */
mode_t git_view_type(struct git_view view, struct str path);
/* A plain file, for reading. Else as git_view_find(), with EINVAL for another type. */
int git_view_open(struct git_view view, struct str path, struct stat *status);
/* A NUL follows the bytes. Gives the zeroed str if nothing is there. */
MUST_CHECK bool git_view_read(struct git_view view, struct str path, size_t limit,
                              struct arena *arena, struct str *out, struct error *err);
/* The folder with the data of the checkout at `top`: its ".git", or where that leads if it is a
 * file and stays inside the view. */
bool git_view_repository(struct git_view view, struct str top, struct git_path *out);
/* Follows a relative path by its spelling. False if that leaves the view. */
bool git_path_follow(struct str folder, struct str relative, struct git_path *out);
