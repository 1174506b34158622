#include "warden/dispatch/workspace_affinity.h"
#include "common/log.h"
#include "warden/request/job_queue.h"
#include "warden/store/workspaces.h"

static bool refuse(struct txn *txn, const struct executor_auth *auth, struct request_row *row,
                   const char *reason, struct error *err)
{
    const struct result result = {.status = STATUS_FAILED, .reason = str_from(reason)};
    return job_queue_end_unstarted(txn, row, result, auth->actor, err);
}

bool workspace_affinity_check(struct txn *txn, const struct executor_auth *auth,
                              const struct job_claim *claim, struct request_row *row,
                              struct error *err)
{
    const struct json *action = NULL;
    if (!claim->workspaces.len)
        return true;
    if (str_is(claim->workspaces, JOB_NO_WORKSPACES))
        return refuse(txn, auth, row,
                      "The job was not started: the executor that took it has no folder for "
                      "workspaces. Set executor.workspaces, or see the executor's log.",
                      err);
    if (!json_parse(&txn->arena, row->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    const struct json *sandbox = json_get(action, "sandbox");
    int64_t expires_ms = 0, time_ms = 0;
    if (!json_get_int(json_get(sandbox, "workspace"), "expires_ms", &expires_ms) ||
        !json_get_int(sandbox, "time_ms", &time_ms))
        return true;

    /* A job may wait for the workspace as long as it may run. */
    bool here = false;
    if (!workspaces_place(txn, row->agent, row->session_id, claim->workspaces,
                          txn->now + 2 * time_ms + expires_ms, &here, err))
        return false;
    if (here)
        return true;
    LOG_ABOUT(.id = row->id, .request_id = row->request_id, .agent = row->agent);
    log_warning("job %.*s: the session's workspace is not in the folder of %.*s; give every "
                "executor with workspaces the same executor.workspaces",
                STR_ARG(row->id), STR_ARG(auth->actor));
    return refuse(txn, auth, row,
                  "The job was not started: the session's workspace is not in the folder of the "
                  "executor that took it. The executors do not share executor.workspaces, or that "
                  "folder was lost; a new session starts empty.",
                  err);
}
