#include "warden/dispatch/claim.h"
#include "common/clock.h"
#include "common/log.h"
#include "warden/dispatch/executor_auth.h"
#include "warden/request/job_queue.h"
#include "warden/request/kept_parts.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"
#include "warden/store/job_output.h"
#include "warden/store/workspaces.h"

#include <sys/param.h>

#include <stdlib.h>

/* How long a claim that somebody overheard could keep a dead executor's lease alive. */
#define MAX_AGE_MS (300 * SECOND_MS)

static bool win(struct txn *txn, const struct executor_auth *auth, const struct job_claim *claim,
                struct request_row *row, struct error *err)
{
    row->claim_key = auth->executor->public_key;
    row->claim_nonce = claim->nonce;

    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "key", row->claim_key);
    json_put_int(&payload, "attempt", row->attempt);
    json_close(&payload, '}');
    return request_transition(txn, row, STATUS_RUNNING, err) &&
           audit_add(txn, "job.claimed", audit_about(row, auth->actor), &payload, err);
}

static bool refuse(struct txn *txn, const struct executor_auth *auth, struct request_row *row,
                   const char *reason, struct error *err)
{
    const struct result result = {.status = STATUS_FAILED, .reason = str_from(reason)};
    return job_queue_end_unstarted(txn, row, result, auth->actor, err);
}

static int64_t expiry_of(const struct json *sandbox, const char *key)
{
    int64_t expires_ms = 0;
    return json_get_int(json_get(sandbox, key), "expires_ms", &expires_ms) ? expires_ms : 0;
}

/* Keeps a session with the folder that holds its layers, so that an executor with another folder
 * never hands it an empty one: such a claim gives the row its final result instead. */
static bool check_workspace(struct txn *txn, const struct executor_auth *auth,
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
    struct request_row *whole = NULL;
    if (!requests_get(txn, row->id, ROW_READ, &whole, err) ||
        !json_parse(&txn->arena, whole->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    const struct json *sandbox = json_get(action, "sandbox");
    const int64_t expires_ms = MAX(expiry_of(sandbox, "workspace"), expiry_of(sandbox, "layer"));
    int64_t time_ms = 0;
    if (!expires_ms || !json_get_int(sandbox, "time_ms", &time_ms))
        return true;

    /* A job may wait for the workspace as long as it may run. */
    const struct str session = row->session_id.len ? row->session_id : STR("");
    bool here = false;
    if (!workspaces_place(txn, row->agent, session, claim->workspaces,
                          txn->now + 2 * time_ms + expires_ms, &here, err))
        return false;
    if (here)
        return true;
    LOG_ABOUT(.id = row->id, .request_id = row->request_id, .agent = row->agent,
              .traceparent = row->traceparent);
    log_warning("job %.*s: the session's workspace is not in the folder of %.*s; give every "
                "executor with workspaces the same executor.workspaces",
                STR_ARG(row->id), STR_ARG(auth->actor));
    return refuse(txn, auth, row,
                  "The job was not started: the session's workspace is not in the folder of the "
                  "executor that took it. The executors do not share executor.workspaces, or that "
                  "folder was lost; a new session starts empty.",
                  err);
}

/* Leaves lease->run false, with a reason, unless the job is this claim's to run. */
static bool judge(const struct service *service, struct txn *txn, const struct executor_auth *auth,
                  const struct job_claim *claim, struct job_lease *lease, struct error *err)
{
    struct request_rows found = {0};
    if (!requests_lock_jobs(txn, (struct str_list){&claim->name.id, 1}, &found, err))
        return false;
    struct request_row *row = found.items;
    if (!found.count || !executor_auth_names_job(row, &claim->name) ||
        status_is_final(row->status)) {
        lease->reason = STR("The job has ended, or was never queued.");
        return true;
    }
    if (!str_list_has(auth->executor->pools, row->pool))
        return fail(err, ERR_INVALID, "the executor key %.*s is not enrolled for the pool %.*s",
                    STR_ARG(auth->executor->public_key), STR_ARG(row->pool));

    if (row->status == STATUS_QUEUED && txn->now < row->due_at) {
        if (!check_workspace(txn, auth, claim, row, err))
            return false;
        if (status_is_final(row->status)) {
            lease->reason = STR("The session's workspace is not in executor.workspaces.");
            return true;
        }
        lease->run = true;
        row->due_at = txn->now + lease->lease_ms;
        return win(txn, auth, claim, row, err);
    }
    if (!executor_auth_holds_job(auth, row, &claim->name, claim->nonce)) {
        lease->reason = row->status == STATUS_QUEUED ? STR("The job is past its deadline.")
                                                     : STR("Another claim has won the job.");
        return true;
    }
    lease->run = row->stop_reason.len == 0;
    lease->reason = row->stop_reason;
    if (claim->piece.part.len)
        return !lease->run || kept_parts_take(service, txn, row, &claim->piece, lease, err);
    row->due_at = txn->now + lease->lease_ms; /* also when stopping: its outcome is still to come */
    return requests_save_lease(txn, row, err) &&
           (!claim->printed || row->parent.len /* a side job's output is not the agent's */ ||
            job_output_set(txn, row->id, row->attempt, claim->printed, err));
}

bool claim_answer(const struct service *service, const struct executor_message *message,
                  struct buf *lease, struct signature *signature, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct executor_auth auth = {0};
    struct job_claim claim = {0};
    if (!txn_begin(service->store, &txn, err) ||
        !executor_auth_prove(&txn, SIGN_CLAIM, message, &auth, err) ||
        !job_read_claim(&txn.arena, message->body, &claim, err))
        return false;
    if (llabs(txn.now - claim.issued_at) > MAX_AGE_MS)
        return fail(err, ERR_INVALID, "the claim's time is over 300 s from ours; check the clocks");

    const struct digest asked = digest_of(message->body);
    struct job_lease answer = {.claim = str_from(asked.hex),
                               .lease_ms = config_number(service->config, "lease")};
    if (!judge(service, &txn, &auth, &claim, &answer, err) || !txn_commit(&txn, err))
        return false;

    job_put_lease(lease, &answer);
    struct str text = {0};
    return buf_finish(lease, &text, err) &&
           sign_message(&service->key, SIGN_LEASE, message->public_key, text, signature, err);
}
