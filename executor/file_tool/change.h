/* change - what a write, an edit or a delete makes of a file, unless it has to be refused.
 *
 * Errors:  ERR_INVALID, with a phrase that names the way out and quotes nothing of the file.
 */
#pragma once
#include "executor/filter/filter.h"

struct change {
    /* The caller sets these. */
    int64_t size;   /* of the present file; -1 if there is none */
    struct str old; /* its bytes, or the first FILE_IPC_BYTES */

    bool is_edit, deletes;
    int64_t from, to; /* these bytes of the file */
    struct str text;  /* are replaced with this */
};

/* Of a `run` that writes, edits, or shows the diff of any change. `limit` is the most that one
 * read returns. */
MUST_CHECK bool change_plan(struct arena *arena, struct filter *filter, const struct json *run,
                            size_t limit, struct change *change, struct error *err);
/* The whole file afterwards. */
MUST_CHECK bool change_apply(struct arena *arena, const struct change *change, struct str *out,
                             struct error *err);
