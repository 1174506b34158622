/* instance - one running MCP server, or one session with a remote one.
 *
 * Memory:  it keeps copies of all that it needs, since it outlives the job that began it.
 * Threads: one at a time.
 */
#pragma once
#include "common/digest.h"
#include "executor/job_start.h"
#include "executor/mcp/rpc_client.h"

struct instance {
    struct rpc_client rpc; /* it has no transport until instance_start() */
    struct arena arena;
    const struct config *config;
    const struct json *declaration; /* its action, without what is one call's */
    struct running_job job;         /* of a stdio server */
};

enum { INSTANCE_CLOSE_MS = 2000 };

struct mcp_context {
    const struct config *config;
    const struct runner *runner;
    start_fn *start;
};

/* The same for just those actions that may share an instance: one agent, one session and one
 * declaration. It covers the secrets too, since a filter would not know one that was replaced. */
MUST_CHECK bool instance_key(const struct json *action, const struct secrets *secrets,
                             struct digest *out, struct error *err);

/* For a zeroed instance, which is to be ended after a failure too. */
MUST_CHECK bool instance_start(struct instance *instance, const struct mcp_context *context,
                               const struct json *action, int stop_fd, struct error *err);
/* Whether its server has ended, or has reached a limit. */
bool instance_is_spent(const struct instance *instance);
/* Kills the server or ends the session, and leaves the instance zeroed. Returns the exit code, or 0
 * if there was none. A remote server has INSTANCE_CLOSE_MS to hear of it, or until `deadline`.
 */
int instance_end(struct instance *instance);
int instance_end_by(struct instance *instance, int64_t deadline);
