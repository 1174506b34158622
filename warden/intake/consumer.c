#include "warden/intake/consumer.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/intake/batch_pipeline.h"
#include "warden/model/mask.h"
#include "warden/policy/sensitive.h"
#include "warden/runtime/alert.h"
#include "warden/runtime/backoff.h"
#include "warden/runtime/health.h"

#include <sys/param.h>

/* For this long after a failure no batch is optimistic, since one repeat is seldom alone. */
#define CAREFUL_MS (10 * SECOND_MS)
#define BATCH_ARENA_BYTES (512 * MIB)

static bool describe(struct arena *arena, const rd_kafka_message_t *record,
                     struct consumer_message *out, struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_text(&source, "topic", rd_kafka_topic_name(record->rkt));
    json_put_int(&source, "partition", record->partition);
    json_put_int(&source, "offset", record->offset);
    json_close(&source, '}');
    *out = (struct consumer_message){.record = record, .raw.body = kafka_body(record)};
    return arena_copy_buf(arena, &source, &out->raw.source, err);
}

static void release_batch(struct consumer_batch *batch)
{
    arena_release(&batch->arena);
}

/* How many of the first are readable. */
static size_t count_readable(rd_kafka_message_t *const *records, size_t most)
{
    size_t count = 0;
    while (count < most && !kafka_unreadable(records[count]).len)
        count++;
    return count;
}

static bool prepare(const struct consumer_context *context, rd_kafka_message_t *const *records,
                    struct consumer_batch *batch, struct error *err)
{
    batch->messages = ARENA_NEW(&batch->arena, struct consumer_message, batch->count, err);
    for (size_t i = 0; batch->messages && i < batch->count; i++)
        if (!describe(&batch->arena, records[i], &batch->messages[i], err))
            return false;
    return batch->messages &&
           (!context->spec->prepare || context->spec->prepare(context->service, batch, err));
}

static bool store(const struct consumer_context *context, struct pipeline_batch *whole,
                  struct consumer_batch *batch, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct consumer_spec *spec = context->spec;
    batch->is_followed = whole->is_followed;
    if (!txn_begin(context->service->store, &txn, err) ||
        !spec->handle(context->service, &txn, batch, err) ||
        (whole->is_followed && !txn_sync(&txn, err)))
        return false;
    pipeline_end_writing(whole);
    return (!spec->finish || spec->finish(&txn, batch, err)) &&
           (pipeline_await_committing(whole) || fail(err, ERR_RETRY, "an earlier batch failed")) &&
           txn_commit(&txn, err);
}

/* `err` says why, and then what went wrong. */
static bool set_aside(const struct consumer_context *context, const rd_kafka_message_t *record,
                      struct error *err)
{
    const struct service *service = context->service;
    const struct error why = *err;
    CLEANUP(txn_end) struct txn txn = {0};
    struct consumer_message message = {0};
    const struct rules *rules = NULL;
    struct alert alert = {.kind = "unusable", .reason = str_from(why.text)};
    if (!txn_begin(service->store, &txn, err) || !describe(&txn.arena, record, &message, err) ||
        !active_rules_borrow(service->active_rules, &txn.arena, &rules, err))
        return false;
    if (kafka_unreadable(record).len)
        message.raw.body = STR("");
    alert.source = message.raw.source;
    alert.subject.withheld = context->spec->withheld;
    if (!sensitive_find_in_bytes(&txn.arena, rules, message.raw.body, &alert.subject.sensitive,
                                 err) ||
        !raw_message_record(&txn, "message.unusable", alert.subject, &message.raw, alert.reason,
                            err) ||
        !alert_raise(&txn, &alert, err) ||
        !mask_text(&txn.arena, alert.subject.sensitive, &alert.reason, err) ||
        !txn_commit(&txn, err))
        return false;
    log_error("passed over the message %s: %s", alert.source.ptr, alert.reason.ptr);
    return true;
}

/* The warden is unready from a batch's first pause until it is stored, or the program stops. */
static void wait_unready(const struct consumer_spec *spec, struct backoff *backoff,
                         const struct error *err)
{
    if (spec->takes_requests && !backoff->pause_ms)
        health_note_batch(true);
    backoff_wait(backoff, err);
}

static void be_ready(const struct consumer_spec *spec, struct backoff *backoff)
{
    if (spec->takes_requests && backoff->pause_ms)
        health_note_batch(false);
    backoff_over(backoff);
}

/* It commits by itself, and so only once the batch before has ended. */
static bool pass_unreadable(const struct consumer_context *context, struct pipeline_batch *whole,
                            struct backoff *backoff)
{
    if (!pipeline_await_writing(whole))
        return false;
    const rd_kafka_message_t *record = whole->records[whole->stored];
    struct error err = {0};
    error_set(&err, ERR_INVALID, "%.*s", STR_ARG(kafka_unreadable(record)));
    if (set_aside(context, record, &err)) {
        whole->stored++;
        be_ready(context->spec, backoff);
    } else {
        wait_unready(context->spec, backoff, &err);
    }
    return true;
}

static void work(struct pipeline_batch *whole, const void *argument)
{
    const struct consumer_context *context = argument;
    struct backoff backoff = {.task = context->spec->group};
    bool has_failed = false;
    for (size_t most = whole->count;
         whole->stored < whole->count && !(backoff.pause_ms && program_stopping());) {
        struct error err = {0};
        rd_kafka_message_t *const *records = &whole->records[whole->stored];
        const size_t step = count_readable(records, MIN(most, whole->count - whole->stored));
        if (step < whole->count - whole->stored)
            pipeline_retry(whole); /* the next batch must not write before our last step has */
        if (step == 0) {
            if (!pass_unreadable(context, whole, &backoff))
                return;
            continue;
        }
        CLEANUP(release_batch)
        struct consumer_batch batch = {.arena = arena_with_limit(BATCH_ARENA_BYTES), .count = step};
        const bool is_prepared = prepare(context, records, &batch, &err);
        if (!pipeline_await_writing(whole))
            return;
        batch.optimistic = !has_failed && clock_monotonic_ms() >= *context->careful_until;
        const bool is_stored = is_prepared && store(context, whole, &batch, &err);
        if (!is_stored) {
            has_failed = true;
            *context->careful_until = clock_monotonic_ms() + CAREFUL_MS;
            if (pipeline_retry(whole) || batch.optimistic)
                continue;
        }
        if (!is_stored && err.kind == ERR_INVALID && step > 1) {
            most = 1; /* too much at once, or one of them is to blame */
        } else if (is_stored || (err.kind == ERR_INVALID && set_aside(context, records[0], &err))) {
            whole->stored += step;
            be_ready(context->spec, &backoff);
            if (whole->stored == whole->count)
                pipeline_end(whole); /* before the batch is released, which takes a while */
        } else {
            wait_unready(context->spec, &backoff, &err);
        }
    }
}

bool consumer_store(const struct consumer_context *context, rd_kafka_message_t *const *records,
                    size_t count)
{
    return pipeline_run(context->pipeline, records, count, work, context);
}
