/* journal - change a session's layers whole or not at all, also across a crash.
 *
 * The steps for each layer, and the files that they bring, are written to `draft/LAYER` in the
 * session's folder. Renaming `draft` to `journal` commits them all. They are then carried out,
 * which can be done any number of times, and the journal is removed.
 *
 * Memory:  CLEANUP(journal_release) struct journal journal = JOURNAL_NONE.
 */
#pragma once
#include "executor/staging/layer.h"

struct journal {
    int folder;
    struct buf steps;
    uint32_t files;
    unsigned written; /* files that have to reach the disk */
};
#define JOURNAL_NONE ((struct journal){.folder = -1})

MUST_CHECK bool journal_begin(int session, const struct layer *layer, struct journal *out,
                              struct error *err);
void journal_release(struct journal *journal);

/* Each step takes the place of whatever has this name in the folder that was last entered, but for
 * entering a folder that is there. Modes, times and owners are as in `status`. */
void journal_enter(struct journal *journal, const char *name, const struct stat *status);
void journal_leave(struct journal *journal);
void journal_remove(struct journal *journal, const char *name);
/* Copies the file or link of this name in the folder `from`. */
MUST_CHECK bool journal_copy(struct journal *journal, int from, const char *name,
                             const struct stat *status, struct error *err);
MUST_CHECK bool journal_whiteout(struct journal *journal, const char *name, struct error *err);
/* Ends one layer's steps. A file LAYER_BASES in the journal's folder will replace the layer's. */
MUST_CHECK bool journal_finish(struct journal *journal, const struct layer_state *state,
                               struct error *err);

/* For all the layers of a session. Once a commit has succeeded, the changes cannot be lost. */
MUST_CHECK bool journal_commit(int session, struct error *err);
/* Carries out what has been committed, and removes what has not. */
MUST_CHECK bool journal_settle(int session, struct error *err);
/* Only the second, and if it can. */
void journal_abandon(int session);
