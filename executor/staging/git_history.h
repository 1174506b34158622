/* git_history - which commits are new to a repository, and whether a ref loses any.
 *
 * Trust:   dates only decide where a search ends. A false one can make a commit count as new or a
 *          ref as rewritten, never the opposite.
 * Memory:  CLEANUP(git_history_release) struct git_history history = {...}, with the first four.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "executor/staging/git_commits.h"
#include "executor/staging/git_refs.h"

struct git_node {
    struct git_id id, tree;
    struct git_id *parents;
    size_t parent_count;
    int64_t time;
    bool is_old;   /* a real ref is known to lead to it */
    bool is_new;   /* it is in `added` */
    unsigned mark; /* of the last search that came by */
};

struct git_nodes {
    struct git_node **items;
    size_t count;
};

struct git_history {
    struct arena *arena;
    struct git_objects *before, *after;
    const struct git_refs *old_refs;

    struct git_nodes added; /* the result: each ref's newest first */

    void *nodes;           /* a tsearch() tree */
    struct git_nodes edge; /* old commits whose parents have not been looked at */
    bool has_old_refs;
    unsigned searches;
};

void git_history_release(struct git_history *history);
/* Of a commit, or of the one that a tag leads to. */
MUST_CHECK bool git_history_node(struct git_history *history, struct git_id id,
                                 struct git_node **out, struct error *err);
/* Notes that a real ref has this value, which may save reading them all. */
MUST_CHECK bool git_history_add_old(struct git_history *history, struct git_id id,
                                    struct error *err);
/* Adds the commits that this value of a ref leads to, and no real ref does. */
MUST_CHECK bool git_history_add_new(struct git_history *history, struct git_id id,
                                    struct error *err);
/* False also if that cannot be told. */
bool git_history_leads_to(struct git_history *history, struct git_id from, struct git_id to);
