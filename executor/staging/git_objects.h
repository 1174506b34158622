/* git_objects - the objects of a repository, before or after a session's changes.
 *
 * Trust:   whatever is read is held against its name. Alternates are not followed.
 * Memory:  CLEANUP(git_objects_close) struct git_objects objects = {0}.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "executor/staging/git_pack.h"

struct git_objects {
    struct git_view view;
    struct git_path folder; /* the repository's "objects" */
    struct git_named_pack *packs;
    size_t pack_count, budget;
    struct arena arena;
};

/* If the view has a layer, it has `only` too. A pack that cannot be opened is passed over. */
MUST_CHECK bool git_objects_open(struct git_view view, struct str repository,
                                 struct git_objects *out, struct error *err);
void git_objects_close(struct git_objects *objects);
bool git_objects_has(const struct git_objects *objects, struct git_id id);
MUST_CHECK bool git_objects_read(struct git_objects *objects, struct git_id id,
                                 struct git_object *out, struct error *err);

/* These take the path of a file from "objects". Whether it is a loose object, a pack or its index:
 */
bool git_objects_is_file(struct str name);
/* Fails unless git would find in it what the names promise. Counts what `before` lacks. */
MUST_CHECK bool git_objects_check_new(struct git_objects *before, struct git_objects *after,
                                      struct str name, size_t *added, struct error *err);
/* Whether `after` still has every object that the file had. */
bool git_objects_are_kept(const struct git_objects *before, const struct git_objects *after,
                          struct str name);
