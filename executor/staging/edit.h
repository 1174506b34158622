/* edit - the changes to one layer, while they are worked out: by a merge, or by dropping paths.
 *
 * It goes down the layer's tree and the real folder side by side, writes the steps to a journal,
 * and keeps the layer's sums. Neither is changed, and no link is followed in either.
 *
 * Memory:  CLEANUP(edit_release) struct edit edit = EDIT_NONE.
 */
#pragma once
#include "executor/staging/journal.h"

struct edit {
    struct journal journal;
    struct layer_state state; /* as it will be */
    char path[TREE_PATH_BYTES + 1];
};
#define EDIT_NONE ((struct edit){.journal = JOURNAL_NONE})

/* One folder, as the layer and the real folder have it: -1 where one has none. */
struct edit_folder {
    struct tree_folder old;
    int real;
    size_t path_len;
    int depth;
};

/* One name in it. A mode is 0 where there is no such entry. */
struct edit_entry {
    const struct edit_folder *folder;
    const char *name;
    struct str path; /* valid until the folder's next entry is found */
    struct stat old, real;
};

MUST_CHECK bool edit_begin(int session, const struct layer *layer, struct edit *edit,
                           struct edit_folder *top, struct error *err);
void edit_release(struct edit *edit);

MUST_CHECK bool edit_find(struct edit *edit, const struct edit_folder *folder, const char *name,
                          struct edit_entry *out, struct error *err);
/* Fails beyond TREE_MAX_DEPTH. CLEANUP(edit_close) struct edit_folder out = EDIT_NO_FOLDER. */
MUST_CHECK bool edit_open(const struct edit_entry *entry, struct edit_folder *out,
                          struct error *err);
void edit_close(struct edit_folder *folder);
#define EDIT_NO_FOLDER ((struct edit_folder){.old = TREE_NO_FOLDER, .real = -1})

/* Takes what the layer has at the entry, and beneath it, off the sums. */
MUST_CHECK bool edit_uncount(struct edit *edit, const struct edit_entry *entry, struct error *err);
/* These two replace it. */
MUST_CHECK bool edit_remove(struct edit *edit, const struct edit_entry *entry, struct error *err);
MUST_CHECK bool edit_whiteout(struct edit *edit, const struct edit_entry *entry, struct error *err);
/* Has a folder there, with these attributes, until journal_leave(). */
void edit_enter(struct edit *edit, const struct edit_entry *entry, const struct stat *status);
