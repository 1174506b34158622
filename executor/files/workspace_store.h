/* workspace_store - the folder `executor.workspaces`, which the executors of a pool share.
 *
 *     .id                    random: tells this folder from any other. Locks are bytes of this file
 *     AGENT/SESSION.KEY      a workspace (archive.h), or empty until its first job has ended.
 *                            Its time of change is when it expires
 *     AGENT/SESSION.KEY.new  the next state, while it is written
 *
 * KEY is a hash of agent and session, and says which byte is the workspace's lock. Locks belong to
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

struct workspace_request {
    struct str agent, session; /* checked names */
    int64_t expires_ms;        /* after the job */
    int64_t wait_ms;           /* for a job that has it, unless stop_fd becomes readable */
    int stop_fd;
};

/* A session's workspace, which nobody else has until workspace_release(). */
struct workspace {
    int stored; /* its archive, or -1 if it is empty */

    /* The rest is the module's. */
    struct workspace_store *store;
    int lock, folder;
    char name[96];
    int64_t expires_ms;
};
#define WORKSPACE_NONE ((struct workspace){.stored = -1, .lock = -1, .folder = -1})

/* Release it after a failure too. */
MUST_CHECK bool workspace_take(struct workspace_store *store,
                               const struct workspace_request *request, struct workspace *out,
                               struct error *err);
/* Replaces it, whole or not at all, by what is in `work`. Sets *full if that is more than `disk`.
 */
MUST_CHECK bool workspace_save(struct workspace *workspace, int work, int64_t disk, bool *full,
                               struct error *err);
void workspace_release(struct workspace *workspace);
