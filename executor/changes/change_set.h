/* change_set - what a session's layers would change in the real folders (docs/staging.md).
 *
 *     change_set_read, change_set_omit, change_set_plan
 *
 * Trust:   the layers are a job's work. No link is followed, and no program is run.
 * Memory:  a set lives in its arena, and points into the session.
 */
#pragma once
#include "executor/changes/plan.h"
#include "executor/staging/git.h"
#include "executor/staging/hide.h"
#include "executor/staging/session.h"

#define CHANGE_SET_ARENA_BYTES (1024 * MIB)
#define CHANGE_NO_PARENT SIZE_MAX

enum change_fate {
    CHANGE_NONE,    /* the path is as its base */
    CHANGE_TAKEN,   /* it is in the set */
    CHANGE_OUTSIDE, /* of `paths`. This and the rest stay in the layer */
    CHANGE_HIDDEN,
    CHANGE_IGNORED,
    CHANGE_OMITTED,
    CHANGE_SKIPPED,
};

/* One path of a layer, or of its bases. */
struct change {
    struct step step; /* `before` is the base, which has no size */
    struct str name;  /* as jobs see it, spelled by entry_add_name() */
    size_t parent;
    enum change_fate fate;
    const char *why;   /* it is skipped */
    bool is_in_layer;  /* else it has only a base */
    bool is_named;     /* by `paths` itself */
    bool is_selected;  /* it lies in `paths` */
    bool is_ignored;   /* by git, even if it is taken */
    bool is_wanted;    /* though ignored */
    bool is_git_data;  /* which is applied, but not listed */
    bool has_children; /* in the set's array */
    bool holds_taken;  /* beneath it */
    bool holds_staying;
    bool holds_omitted;
    bool holds_hidden; /* in the real folder */
};

struct change_root {
    struct layer *layer;
    struct git_view view;
    struct git_link link; /* what the view points to, if the folder is a linked worktree */
    struct git *git;
    struct str_list globs;
    struct hide_mount hide;
};

struct change_set {
    struct arena *arena;
    const struct json *paths; /* a list of names, or NULL for everything */
    bool all;                 /* also what is ignored, and hidden names that the session made */
    bool with_workspace;

    /* The results. */
    struct change_root *roots; /* as in the plan */
    struct change *changes;    /* in the order of a plan's steps */
    size_t count;
    struct digest findings;
    struct plan plan;
    struct str *conflicts;
    size_t conflict_count;
};

/* Fills in a set that has its first members, in time that depends on the layers. */
MUST_CHECK bool change_set_read(struct change_set *set, struct session *session, struct error *err);
/* Leaves out the listed files that have these names or lie in them. Each has to match. */
MUST_CHECK bool change_set_omit(struct change_set *set, const struct json *names,
                                struct error *err);
/* Makes the plan of what is taken, and finds its conflicts with the real folders. */
MUST_CHECK bool change_set_plan(struct change_set *set, struct error *err);
/* The other way round, for a plan whose roots are open: the set has no layers. */
MUST_CHECK bool change_set_from_plan(struct change_set *set, struct plan plan, struct error *err);

/* A apply_content_fn, whose context is the set. */
MUST_CHECK bool change_set_content(void *set, const struct step *step, entry_sink *sink,
                                   void *sink_context);
/* Whether one name is the other or lies in it. A folder's may end in a slash. */
bool change_name_lies_in(struct str name, struct str folder);
