/* session - an agent's session, taken for one job, with the layers that the job sees.
 *
 *     CLEANUP(session_releasep) struct session *session = NULL;
 *     session_take(store, action, spec, stop_fd, &session, err)
 *
 * Memory:  it points into the action and the spec.
 * Threads: a session belongs to the one that took it.
 */
#pragma once
#include "executor/staging/layer.h"
#include "executor/staging/workspace_store.h"

struct session {
    /* Lasts and expires with the session. Other modules may keep files in it, under names that are
     * not hex digits, `draft`, `journal`, `expires` or `workspace*`. */
    int folder;
    struct layer layers[SANDBOX_SPEC_MAX_STAGED]; /* in the order of the spec's mounts */
    size_t layer_count;

    /* The rest is for this folder's modules. */
    struct workspace_lock lock;
    struct arena arena;
    struct timespec taken_at;
};

/* Whether the spec has a staged mount or a workspace. */
bool session_is_needed(const struct sandbox_spec *spec);
/* Waits for a job that has the session, but no longer than the spec's time, or until stop_fd is
 * readable. Finishes what a crash has left, and opens a layer for each staged mount, whose `host`
 * has been admitted (host_paths.h). A workspace becomes a staged mount of the spec's, at /work. */
MUST_CHECK bool session_take(struct workspace_store *store, const struct json *action,
                             struct sandbox_spec *spec, int stop_fd, struct session **out,
                             struct error *err);
void session_release(struct session *session);
DEFINE_CLEANUP(struct session *, session_release)

/* Beneath a deleted folder, what was applied stays deleted, and what is discarded comes back. */
enum drop_reason { DROP_DISCARDED, DROP_APPLIED };

/* Takes these paths, and all beneath them, out of a layer and its bases, so that jobs see the real
 * folder there again. "" is everything. A path may lie in a deleted folder, and a folder that is
 * left with no change goes too. It is whole or not at all, and may be repeated. */
MUST_CHECK bool session_drop(struct session *session, struct layer *layer, struct str_list paths,
                             enum drop_reason reason, struct error *err);
