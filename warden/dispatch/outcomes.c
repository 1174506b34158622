#include "warden/dispatch/outcomes.h"
#include "warden/dispatch/executor_auth.h"
#include "warden/request/job_queue.h"
#include "warden/request/state.h"
#include "warden/request/trial_sweep.h"
#include "warden/runtime/alert.h"

static bool name_topics(const struct rules *rules, struct kafka_names *needed,
                        struct kafka_names *optional, struct error *err)
{
    (void)rules, (void)optional;
    return kafka_names_add(needed, "outcomes", STR(""), err);
}

static bool refuse(struct txn *txn, const struct consumer_message *message, struct error *err)
{
    struct str reason = {0};
    return err->kind == ERR_INVALID &&
           arena_printf(&txn->arena, &reason, err, "An outcome was refused: %s.", err->text) &&
           raw_message_forged(txn, &message->raw,
                              (struct audit_subject){.withheld = RAW_MESSAGE_BODY_KEYS}, reason,
                              err);
}

static bool alert_on_pin(struct txn *txn, const struct request_row *row,
                         const struct result *result, struct str actor, struct error *err)
{
    const struct alert alert = {
        .kind = "pin", .subject = audit_about(row, actor), .reason = result->reason};
    return !result_breaks_pin(result) || alert_raise(txn, &alert, err);
}

static bool follow_outcome(const struct service *service, struct txn *txn, struct request_row *row,
                           const struct job_outcome *outcome, struct result result,
                           struct str actor, struct error *err)
{
    if (result.status != STATUS_FAILED)
        return request_answer(txn, row, result, actor, err);
    if (outcome->is_stale && !row->lost_attempts && !row->stop_reason.len)
        return (outcome->interrupted.len ? job_queue_attempt : trial_renew)(service, txn, row, err);

    const bool was_interrupted = outcome->interrupted.len && !json_get(result.output, "limit");
    if (was_interrupted && job_queue_may_retry(row))
        return job_queue_lose_attempt(service, txn, row, "job.interrupted", actor, err);
    const struct str cause =
        row->stop_reason.len || !was_interrupted ? row->stop_reason : outcome->interrupted;
    if (cause.len &&
        !arena_printf(
            &txn->arena, &result.reason, err, "%.*s %.*s", STR_ARG(cause),
            STR_ARG(result.output ? STR("The job had started, and was stopped.") : result.reason)))
        return false;
    return (result.output ? request_answer : job_queue_end_unstarted)(txn, row, result, actor, err);
}

static bool take_outcome(const struct service *service, struct txn *txn,
                         const struct consumer_message *message, struct error *err)
{
    const struct executor_message signed_message = {
        .public_key = kafka_header(message->record, HEADER_EXECUTOR),
        .signature = kafka_header(message->record, HEADER_SIGNATURE),
        .body = message->raw.body,
    };
    struct executor_auth auth = {0};
    if (!executor_auth_prove(txn, SIGN_OUTCOME, &signed_message, &auth, err))
        return refuse(txn, message, err);

    struct job_outcome outcome = {0};
    struct result result = {0};
    struct request_row *row = NULL;
    if (!job_read_outcome(&txn->arena, signed_message.body, &outcome, err) ||
        !result_from_report(outcome.report, &result, err) ||
        !requests_get(txn, outcome.name.id, ROW_LOCK, &row, err))
        return false;

    if (!executor_auth_holds_job(&auth, row, &outcome.name, outcome.nonce)) {
        struct audit_subject subject =
            row ? audit_about(row, auth.actor) : (struct audit_subject){.actor = auth.actor};
        /* As one text, it would show the digests and the base64 that a result has masked. */
        if (!row || row->sensitive.len || audit_withholds_output(row))
            subject.withheld = RAW_MESSAGE_BODY_KEYS;
        return raw_message_record(txn, "job.outcome_ignored", subject, &message->raw,
                                  row && status_is_final(row->status)
                                      ? STR("The request already has its final result.")
                                      : STR("The sender does not hold the job."),
                                  err);
    }
    if (row->binds)
        row->findings = json_get_string(outcome.report, "findings");
    return alert_on_pin(txn, row, &result, auth.actor, err) &&
           follow_outcome(service, txn, row, &outcome, result, auth.actor, err);
}

static bool handle(const struct service *service, struct txn *txn, struct consumer_batch *batch,
                   struct error *err)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!take_outcome(service, txn, &batch->messages[i], err))
            return false;
    return true;
}

const struct consumer_spec outcomes_consumer = {.group = "outcomes",
                                                .withheld = RAW_MESSAGE_BODY_KEYS,
                                                .name_topics = name_topics,
                                                .handle = handle};
