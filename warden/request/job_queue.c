#include "warden/request/job_queue.h"
#include "common/clock.h"
#include "common/job.h"
#include "warden/request/preview_binding.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"
#include "warden/store/outbox.h"

/* So that a job which takes its executor down does not go round for ever. */
enum { MAX_ATTEMPTS = 3 };

static bool audit_job(struct txn *txn, const char *kind, const struct request_row *row,
                      struct str actor, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "pool", row->pool);
    json_put_int(&payload, "attempt", row->attempt);
    json_put_string(&payload, "digest", row->digest);
    json_put_text(&payload, "due_at", clock_format(row->due_at).text);
    json_put_optional(&payload, "reason", row->stop_reason);
    json_close(&payload, '}');
    return audit_add(txn, kind, audit_about(row, actor), &payload, err);
}

/* Jobs with one key go to one partition, and so to one executor while its group is stable. That
 * has a session's MCP servers, and keeps jobs with a preview out of each other's way. */
static bool choose_key(struct txn *txn, const struct request_row *row, bool has_preview,
                       struct str *key, struct error *err)
{
    *key = has_preview ? STR("previewed") : row->id;
    return !row->follows_session || arena_printf(&txn->arena, key, err, "%.*s/%.*s",
                                                 STR_ARG(row->agent), STR_ARG(row->session_id));
}

bool job_queue_attempt(const struct service *service, struct txn *txn, struct request_row *row,
                       struct error *err)
{
    row->attempt++;
    row->claim_key = row->claim_nonce = STR("");
    row->due_at = txn->now + config_number(service->config, "job_deadline");

    CLEANUP(buf_release) struct buf text = buf_with_limit(JOB_MESSAGE_BYTES);
    const struct job job = {.name = {row->id, row->digest, row->attempt},
                            .request_id = row->request_id,
                            .pool = row->pool,
                            .traceparent = row->traceparent,
                            .deadline = row->due_at,
                            .wants_findings = row->binds};
    struct job_texts texts = {.action = row->action};
    struct outbox_message message = {0};
    if (!preview_for_job(txn, row, &texts.preview, err) ||
        !binding_changes_for_job(txn, row, &texts.changes, err) ||
        !choose_key(txn, row, texts.preview.len > 0, &message.key, err))
        return false;
    job_put(&text, &job, texts);

    struct signature signature;
    if (!buf_finish(&text, &message.payload, err) ||
        !sign_message(&service->key, SIGN_JOB, row->pool, message.payload, &signature, err) ||
        !arena_printf(&txn->arena, &message.topic, err, "jobs.%.*s", STR_ARG(row->pool)))
        return fail_context(err, "a job");
    message.signature = str_from(signature.text);
    outbox_add(txn, &message);
    return request_transition(txn, row, STATUS_QUEUED, err) &&
           audit_job(txn, "job.queued", row, STR(""), err);
}

bool job_queue_release(const struct service *service, struct txn *txn, struct request_row *row,
                       const struct action *action, struct str reason, struct error *err)
{
    REQUIRE(str_is(row->digest, action->digest.hex));
    if (!action->runs)
        return request_answer(txn, row,
                              (struct result){.status = STATUS_ALLOWED,
                                              .reason = reason,
                                              .parameters = action->parameters,
                                              .wants_output = action->wants_output},
                              STR(""), err);
    row->pool = action->pool;
    row->idempotent = action->idempotent;
    row->follows_session = action->follows_session;
    return job_queue_attempt(service, txn, row, err);
}

bool job_queue_end_unstarted(struct txn *txn, struct request_row *row, struct result result,
                             struct str actor, struct error *err)
{
    if (row->lost_attempts) {
        result.status = STATUS_UNKNOWN;
        result.retryable = row->idempotent && row->stop_reason.len == 0;
        if (!arena_printf(
                &txn->arena, &result.reason, err,
                "An executor was lost, so the job may have run in whole or in part; check "
                "its effect before you ask again.%s%.*s",
                result.reason.len ? " It was not run again, for this reason. " : "",
                STR_ARG(result.reason)))
            return false;
    }
    return request_answer(txn, row, result, actor, err);
}

bool job_queue_may_retry(const struct request_row *row)
{
    return row->idempotent && row->lost_attempts + 1 < MAX_ATTEMPTS && !row->stop_reason.len;
}

bool job_queue_lose_attempt(const struct service *service, struct txn *txn, struct request_row *row,
                            const char *kind, struct str actor, struct error *err)
{
    const bool again = job_queue_may_retry(row);
    row->lost_attempts++;
    return audit_job(txn, kind, row, actor, err) &&
           (again ? job_queue_attempt(service, txn, row, err)
                  : job_queue_end_unstarted(txn, row, (struct result){0}, actor, err));
}

bool job_queue_time_out(const struct service *service, struct txn *txn, struct request_row *row,
                        struct error *err)
{
    if (row->status == STATUS_RUNNING)
        return job_queue_lose_attempt(service, txn, row, "job.lapsed", STR(""), err);
    struct result result = {.status = STATUS_EXPIRED, .retryable = true};
    return arena_printf(&txn->arena, &result.reason, err,
                        "No executor of the pool \"%.*s\" took the job in time%s.",
                        STR_ARG(row->pool), row->lost_attempts ? "" : ", so it did not run") &&
           job_queue_end_unstarted(txn, row, result, STR(""), err);
}

bool job_queue_give_up(struct txn *txn, struct request_row *row, struct str reason,
                       struct str actor, struct error *err)
{
    row->stop_reason = reason;
    row->lost_attempts += row->status == STATUS_RUNNING;
    const struct result result = {.status = STATUS_CANCELLED, .reason = reason};
    return job_queue_end_unstarted(txn, row, result, actor, err);
}

bool job_queue_cancel(struct txn *txn, struct request_row *row, struct str reason, struct str actor,
                      struct error *err)
{
    row->stop_reason = reason;
    return row->status == STATUS_RUNNING
               ? audit_job(txn, "job.stopping", row, actor, err) && requests_update(txn, row, err)
               : job_queue_give_up(txn, row, reason, actor, err);
}
