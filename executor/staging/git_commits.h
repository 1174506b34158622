/* git_commits - read commits, tags and trees, and compare two trees.
 *
 * Trust:   objects are hostile, though they have their true names. Depth and steps are bounded.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "executor/staging/git_objects.h"

/* Points into the object. */
struct git_commit {
    struct git_id tree;
    struct str parents; /* for git_commit_take_parent() */
    struct str author, subject;
    int64_t time; /* as the committer claims */
};

struct git_file {
    uint32_t mode; /* 0 if there is none */
    struct git_id id;
};

MUST_CHECK bool git_commit_parse(struct str content, struct git_commit *out, struct error *err);
MUST_CHECK bool git_commit_take_parent(struct str *parents, struct git_id *out);
/* Takes the first entry off a tree that is not empty. */
MUST_CHECK bool git_tree_take(struct str *tree, struct str *name, struct git_file *file,
                              struct error *err);
bool git_file_equal(struct git_file a, struct git_file b);

/* Follows tags, if any, to the commit that they name, and reads that. */
MUST_CHECK bool git_peel(struct git_objects *objects, struct git_id *id, struct git_object *commit,
                         struct error *err);
MUST_CHECK bool git_tree_find(struct git_objects *objects, struct git_id tree, struct str path,
                              struct git_file *out, struct error *err);

struct git_comparison {
    struct git_objects *objects;
    bool (*differ)(void *context, struct str path, struct git_file before, struct git_file after,
                   struct error *err);
    void *context;
    size_t steps; /* that are left */
};

/* Calls `differ` for each file that is not the same. A tree's id is all zeros for an empty one. */
MUST_CHECK bool git_trees_compare(struct git_comparison *comparison, struct git_id before,
                                  struct git_id after, struct error *err);
