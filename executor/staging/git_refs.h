/* git_refs - the branches, tags and HEAD of a repository, in files of their own or packed.
 *
 * Trust:   the files are hostile, and are taken only as git itself writes them.
 * Memory:  all belongs to the arena.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "executor/staging/git_id.h"

struct git_ref {
    struct str name;
    struct str target;    /* the ref that it stands for, as HEAD does for a branch; or empty */
    struct git_id id;     /* all zeros if there is no such ref */
    struct git_id peeled; /* of a packed tag: what it is said to lead to */
};

struct git_refs {
    struct git_view view;
    struct str repository;
    struct arena *arena;
    struct git_ref *packed; /* sorted */
    size_t packed_count;
};

/* A name under "refs/", but for those with which git replaces one object by another. */
bool git_refs_is_plain_name(struct str name);
/* Both fill in `packed`; the first reads the repository's "packed-refs". */
MUST_CHECK bool git_refs_open(struct git_refs *refs, struct error *err);
MUST_CHECK bool git_refs_parse(struct git_refs *refs, struct str packed, struct error *err);
const struct git_ref *git_refs_find_packed(const struct git_refs *refs, struct str name);
MUST_CHECK bool git_refs_read(const struct git_refs *refs, struct str name, struct git_ref *out,
                              struct error *err);
/* Calls `each` for HEAD and every plain ref of the real folder that can be read. */
MUST_CHECK bool git_refs_each(const struct git_refs *refs,
                              bool (*each)(void *context, struct git_id id, struct error *err),
                              void *context, struct error *err);
