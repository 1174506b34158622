/* plan - changes to real folders, path by path, and the file that holds them.
 *
 * The file is one line of JSON, and then the content of each step's `after`. The journal of an
 * apply is such a file. So is its record, which is the plan that undoes it.
 *
 * Memory:  a plan points into its arena. A NUL follows its strings.
 */
#pragma once
#include "common/arena.h"
#include "executor/changes/entry.h"

#define PLAN_ARENA_BYTES (1024 * MIB)
/* Leaves room beneath PATH_MAX for a temporary name in place of any segment. */
enum { PLAN_PATH_BYTES = 4000 };

struct plan_root {
    struct str host, at; /* `host` has no link in it; `at` is where jobs see it */
    struct str layer;    /* the folder of the layer that waits to hear of it, if any */
    int fd;              /* set by plan_open_roots() or by the caller */
};

struct step {
    size_t root;
    struct str path; /* beneath the root */
    struct entry before, after;
    bool is_unlisted;   /* git's data, or a folder that its files speak for */
    struct str tracked; /* if it applies an index of git's: a digest of the entries in that */
    int64_t offset;     /* of the content, in the file that the plan was read from */
};

struct plan {
    struct str token;  /* random: tells it from other plans, and names its temporary files */
    struct str record; /* the name under which the plan that undoes it is kept */
    enum plan_kind { PLAN_APPLY, PLAN_UNDO, PLAN_UNDONE } kind;
    struct plan_root *roots;
    struct step *steps; /* sorted by plan_compare_steps() */
    size_t root_count, count;
};

/* By root, and then so that a folder is followed at once by all that is beneath it. */
int plan_compare_steps(const void *left, const void *right);
bool plan_is_beneath(struct str path, struct str folder);
/* The first step after this one and those beneath it. */
size_t plan_skip(const struct plan *plan, size_t index);
/* Whether it is a folder before and after. Any other step replaces all that is beneath it. */
bool plan_keeps_folder(const struct step *step);

/* Writes the line. The caller adds the contents. */
MUST_CHECK bool plan_write(const struct plan *plan, int fd, struct error *err);
MUST_CHECK bool plan_parse(struct arena *arena, struct str line, struct plan *out,
                           struct error *err);
MUST_CHECK bool plan_read(struct arena *arena, int fd, struct plan *out, struct error *err);
/* They are closed with the arena. A folder that is gone gets -1. */
MUST_CHECK bool plan_open_roots(struct arena *arena, struct plan *plan, struct error *err);

/* If the step replaces an index that still has these entries (git_index_digest()), makes it expect
 * that file as it is now. */
void plan_accept_index(const struct plan *plan, struct step *step, struct str entries);

/* Fails with "cannot VERB PATH: " and the text of errno, which it keeps. */
bool plan_fail(const struct plan *plan, const struct step *step, const char *verb,
               struct error *err);

/* Tells of a path that is not as a plan expects. False, with errno set, ends the search. */
typedef bool plan_conflict_fn(void *context, size_t root, struct str path);
/* Holds each step's `before` against the real folder, and looks for other files in the folders
 * that go. What modes keep us from seeing is left for the writer to find. */
MUST_CHECK bool plan_find_conflicts(const struct plan *plan, plan_conflict_fn *tell, void *context,
                                    struct error *err);
/* Tells of each name in the folder at `place` for which this step has no step beneath it. */
MUST_CHECK bool plan_find_strangers(const struct plan *plan, size_t index, const char *place,
                                    plan_conflict_fn *tell, void *context);
