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

/* A message of a batch. Its `auth` is zeroed if it was refused. */
struct proven_outcome {
    struct executor_auth auth;
    struct job_outcome outcome;
    struct result result;
};

static bool prove(struct txn *txn, const struct consumer_message *message,
                  struct executor_auth *last, struct proven_outcome *out, struct error *err)
{
    const struct executor_message signed_message = {
        .public_key = kafka_header(message->record, HEADER_EXECUTOR),
        .signature = kafka_header(message->record, HEADER_SIGNATURE),
        .body = message->raw.body,
    };
    if (!executor_auth_prove(txn, SIGN_OUTCOME, &signed_message, last, err))
        return refuse(txn, message, err);
    out->auth = *last;
    return job_read_outcome(&txn->arena, signed_message.body, &out->outcome, err) &&
           result_from_report(out->outcome.report, &out->result, err);
}

/* Only a job that may go round again needs its action. */
static bool complete_row(struct txn *txn, const struct job_outcome *outcome,
                         struct request_row *row, struct error *err)
{
    struct request_row *whole = row;
    if ((outcome->is_stale || outcome->interrupted.len) &&
        !requests_get(txn, row->id, ROW_READ, &whole, err))
        return false;
    *row = *whole;
    return true;
}

static bool take_outcome(const struct service *service, struct txn *txn,
                         const struct consumer_message *message,
                         const struct proven_outcome *proven, struct request_row *row,
                         struct error *err)
{
    const struct job_outcome *outcome = &proven->outcome;
    const struct str actor = proven->auth.actor;
    if (!executor_auth_holds_job(&proven->auth, row, &outcome->name, outcome->nonce)) {
        struct audit_subject subject =
            row ? audit_about(row, actor) : (struct audit_subject){.actor = actor};
        /* As one text, it would show the digests and the base64 that a result has masked. */
        if (!row || row->sensitive.len || audit_withholds_output(row))
            subject.withheld = RAW_MESSAGE_BODY_KEYS;
        return raw_message_record(txn, "job.outcome_ignored", subject, &message->raw,
                                  row && status_is_final(row->status)
                                      ? STR("The request already has its final result.")
                                      : STR("The sender does not hold the job."),
                                  err);
    }
    if (!complete_row(txn, outcome, row, err))
        return false;
    if (row->binds)
        row->findings = json_get_string(outcome->report, "findings");
    return alert_on_pin(txn, row, &proven->result, actor, err) &&
           follow_outcome(service, txn, row, outcome, proven->result, actor, err);
}

static struct request_row *find_row(struct request_rows rows, struct str id)
{
    for (size_t i = 0; i < rows.count; i++)
        if (str_equal(rows.items[i].id, id))
            return &rows.items[i];
    return NULL;
}

static bool handle(const struct service *service, struct txn *txn, struct consumer_batch *batch,
                   struct error *err)
{
    const size_t count = batch->count;
    struct proven_outcome *proven = ARENA_NEW(&txn->arena, struct proven_outcome, count, err);
    struct str *ids = ARENA_NEW(&txn->arena, struct str, count, err);
    if (!proven || !ids)
        return false;
    struct executor_auth last = {0};
    for (size_t i = 0; i < count; i++) {
        if (!prove(txn, &batch->messages[i], &last, &proven[i], err))
            return false;
        ids[i] = proven[i].outcome.name.id;
    }
    struct request_rows rows = {0};
    if (!requests_lock_jobs(txn, (struct str_list){ids, count}, &rows, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (proven[i].auth.executor && !take_outcome(service, txn, &batch->messages[i], &proven[i],
                                                     find_row(rows, ids[i]), err))
            return false;
    return true;
}

const struct consumer_spec outcomes_consumer = {.group = "outcomes",
                                                .withheld = RAW_MESSAGE_BODY_KEYS,
                                                .name_topics = name_topics,
                                                .handle = handle};
