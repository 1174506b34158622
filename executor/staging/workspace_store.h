/* workspace_store - the folder `executor.workspaces`, which the executors of a pool share.
 *
 *     .id                     random: tells this folder from any other. Locks are bytes of it
 *     AGENT/SESSION.KEY.d/    a session (session.h), with a folder for each of its layers
 *         expires             its time of change is when the staged layers expire
 *         workspace.expires   the same for the workspace
 *     AGENT/SESSION.KEY       a workspace of release 0.1.0, as an archive that expires in that way
 *
 * KEY is a hash of agent and session, and says which byte is the session's lock. Locks belong to
 * an open file, so they hold between threads and over NFS, and end with their process.
 *
 * Threads: any. One of its own removes what has expired.
 */
#pragma once
#include "common/config.h"
#include "common/digest.h"

struct workspace_store;

/* Without the setting, an executor that trusts the rules has a temporary folder, which ends with
 * the workspace store; for any other, each use of the workspace store fails and names the setting.
 */
MUST_CHECK bool workspace_store_new(const struct config *config, struct workspace_store **out,
                                    struct error *err);
void workspace_store_free(struct workspace_store *store);

const char *workspace_store_path(const struct workspace_store *store); /* empty for none */
/* As it is now: a folder that was emptied has another. */
MUST_CHECK bool workspace_store_id(const struct workspace_store *store, struct digest *out,
                                   struct error *err);

#define WORKSPACE_LAYER "workspace"

struct workspace_request {
    struct str agent, session;       /* checked names */
    int64_t staged_ms, workspace_ms; /* how long each lasts after the job; 0 if it has none */
    int64_t wait_ms; /* for a job that has the session, unless stop_fd becomes readable */
    int stop_fd;
};

/* A session's folder, which nobody else has until workspace_store_release(). */
struct workspace_lock {
    int session;
    int archive; /* its workspace of release 0.1.0, or -1 */

    /* The rest is the module's. */
    struct workspace_store *store;
    int lock, agent;
    char archive_name[96];
    int64_t staged_ms, workspace_ms;
};
#define WORKSPACE_LOCK_NONE \
    ((struct workspace_lock){.session = -1, .archive = -1, .lock = -1, .agent = -1})

/* What has expired is gone from it. Release it after a failure too. */
MUST_CHECK bool workspace_store_take(struct workspace_store *store,
                                     const struct workspace_request *request,
                                     struct workspace_lock *out, struct error *err);
MUST_CHECK bool workspace_store_remove_archive(struct workspace_lock *lock, struct error *err);
void workspace_store_release(struct workspace_lock *lock);
