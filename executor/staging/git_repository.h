/* git_repository - verify what a session did to one repository's data, and sum it up.
 *
 * Memory:  the summary belongs to the arena.
 */
#pragma once
#include "executor/staging/git.h"
#include "executor/staging/git_refs.h"

struct git_move {
    struct git_ref before, after;
    bool rewrites;
};

struct git_summary {
    struct git_id id; /* all zeros for what the index holds beyond the commits and the files */
    struct str author, subject;
    struct str *files;
    size_t file_count, more_files;
    bool differs;
};

struct git_repository {
    struct str folder;           /* ".git" or the like */
    struct str top;              /* of its checkout; the zeroed str if that is not known */
    struct git_change **changes; /* of what is in `folder` */
    size_t change_count;

    /* The results. */
    struct str unverified; /* why all its changes are GIT_FILE; or empty */
    size_t objects;
    struct git_move *moves;
    struct git_summary *commits;
    size_t move_count, commit_count, more_commits;
    bool more_differ; /* one of more_commits does */
};

/* Sets the kind of each change. `view.only` has all the listed paths, of the work tree too. */
MUST_CHECK bool git_repository_verify(struct git_repository *repository, struct git_view view,
                                      struct arena *arena, struct error *err);
