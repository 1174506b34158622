/* apply_store - the folder in which applies are journalled, and recorded for undoing them.
 *
 * It is `.applied` in executor.workspaces or, without that setting, warden/applied in the user's
 * folder for state. One plan is carried out at a time, by a process of its own (writer.h) that
 * shares the lock and so outlives an executor. A record is named by the hash of its job's id.
 * A journal that cannot be cleared up is set aside in `stuck`, and holds up only its own folders.
 *
 * Threads: any. A store belongs to the one that took it.
 */
#pragma once
#include "common/clock.h"
#include "common/config.h"
#include "executor/changes/plan.h"

#define APPLY_STORE_KEEPS_MS (7 * DAY_MS)

struct apply_store {
    int folder, lock;
};
#define APPLY_STORE_NONE ((struct apply_store){-1, -1})

/* Waits for the lock, clears up what a crash has left and removes the records that have expired.
 * Release it after a failure too. */
MUST_CHECK bool apply_store_take(const struct config *config, int64_t wait_ms, int stop_fd,
                                 struct apply_store *out, struct error *err);
void apply_store_release(struct apply_store *store);
/* Tries again to clear up what was set aside for this folder of the host's, or one above or beneath
 * it. Until that succeeds, the folder may be half changed. */
MUST_CHECK bool apply_store_settle(const struct apply_store *store, struct str host,
                                   struct error *err);
/* Whether a plan has been begun and not ended. */
bool apply_store_is_unsettled(const struct config *config);
/* Clears up, for an executor that starts or idles. It does not wait, and only logs a failure. */
void apply_store_tidy(const struct config *config);

/* Passes the content of a step's `after` to the sink. False with errno set. */
typedef bool apply_content_fn(void *context, const struct step *step, entry_sink *sink,
                              void *sink_context);
/* Carries out these roots and steps, whole or not at all, and records them under the id. */
MUST_CHECK bool apply_store_apply(const struct apply_store *store, struct plan plan, struct str id,
                                  apply_content_fn *content, void *context, struct error *err);

/* The plan that undoes what was applied under this id. ERR_INVALID if there is none. */
MUST_CHECK bool apply_store_find(const struct apply_store *store, struct str id,
                                 struct arena *arena, struct plan *out, struct error *err);
/* Carries that out, whole or not at all. */
MUST_CHECK bool apply_store_undo(const struct apply_store *store, const struct plan *plan,
                                 struct error *err);
