#include "warden/service/feed.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/audit/mask.h"
#include "warden/intake/alert.h"
#include "warden/policy/sensitive.h"
#include "warden/service/haul.h"
#include "warden/service/trouble.h"
#include "warden/service/vitals.h"

#include <sys/param.h>

enum { LOOK_AT_RULES_MS = 200 };
/* After a failure batches presume nothing for so long, since repeats come in crowds. */
#define WARY_MS (10 * SECOND_MS)
#define TOPICS_BYTES (16 * MIB)
#define BATCH_ARENA_BYTES (512 * MIB)

struct feeding {
    const struct feed *feed;
    const struct service *service;
    _Atomic int64_t *wary_until; /* on the steady clock */
};

static bool describe(struct arena *arena, const rd_kafka_message_t *record,
                     struct feed_message *out, struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_text(&source, "topic", rd_kafka_topic_name(record->rkt));
    json_put_int(&source, "partition", record->partition);
    json_put_int(&source, "offset", record->offset);
    json_close(&source, '}');
    *out = (struct feed_message){.record = record, .arrival.body = kafka_body(record)};
    return arena_copy_buf(arena, &source, &out->arrival.source, err);
}

static void release_batch(struct feed_batch *batch)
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

static bool prepare(const struct feeding *feeding, rd_kafka_message_t *const *records,
                    struct feed_batch *batch, struct error *err)
{
    batch->messages = ARENA_NEW(&batch->arena, struct feed_message, batch->count, err);
    for (size_t i = 0; batch->messages && i < batch->count; i++)
        if (!describe(&batch->arena, records[i], &batch->messages[i], err))
            return false;
    return batch->messages &&
           (!feeding->feed->prepare || feeding->feed->prepare(feeding->service, batch, err));
}

static bool store(const struct feeding *feeding, struct haul_batch *whole, struct feed_batch *batch,
                  struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(feeding->service->store, &txn, err) &&
           feeding->feed->handle(feeding->service, &txn, batch, err) &&
           (!whole->is_followed || txn_settle(&txn, err)) &&
           (haul_await_committing(whole) || fail(err, ERR_RETRY, "an earlier batch failed")) &&
           txn_commit(&txn, err);
}

/* `err` says why, and then what went wrong. */
static bool set_aside(const struct feeding *feeding, const rd_kafka_message_t *record,
                      struct error *err)
{
    const struct service *service = feeding->service;
    const struct error why = *err;
    CLEANUP(txn_end) struct txn txn = {0};
    struct feed_message message = {0};
    const struct rules *rules = NULL;
    struct alert alert = {.kind = "unusable", .reason = str_from(why.text)};
    if (!txn_begin(service->store, &txn, err) || !describe(&txn.arena, record, &message, err) ||
        !rulebook_borrow(service->rulebook, &txn.arena, &rules, err))
        return false;
    if (kafka_unreadable(record).len)
        message.arrival.body = STR("");
    alert.source = message.arrival.source;
    alert.subject.withheld = feeding->feed->withheld;
    if (!sensitive_find_in_bytes(&txn.arena, rules, message.arrival.body, &alert.subject.sensitive,
                                 err) ||
        !arrival_record(&txn, "message.unusable", alert.subject, &message.arrival, alert.reason,
                        err) ||
        !alert_raise(&txn, &alert, err) ||
        !mask_text(&txn.arena, alert.subject.sensitive, &alert.reason, err) ||
        !txn_commit(&txn, err))
        return false;
    log_error("passed over the message %s: %s", alert.source.ptr, alert.reason.ptr);
    return true;
}

/* The warden is unready from a batch's first pause until it is stored, or the program stops. */
static void wait_unready(const struct feed *feed, struct trouble *trouble, const struct error *err)
{
    if (feed->takes_requests && !trouble->pause_ms)
        vitals_note_batch(true);
    trouble_wait(trouble, err);
}

static void be_ready(const struct feed *feed, struct trouble *trouble)
{
    if (feed->takes_requests && trouble->pause_ms)
        vitals_note_batch(false);
    trouble_over(trouble);
}

/* It commits by itself, and so only once the batch before has ended. */
static bool pass_unreadable(const struct feeding *feeding, struct haul_batch *whole,
                            struct trouble *trouble)
{
    if (!haul_await_writing(whole))
        return false;
    const rd_kafka_message_t *record = whole->records[whole->stored];
    struct error err = {0};
    error_set(&err, ERR_INVALID, "%.*s", STR_ARG(kafka_unreadable(record)));
    if (set_aside(feeding, record, &err)) {
        whole->stored++;
        be_ready(feeding->feed, trouble);
    } else {
        wait_unready(feeding->feed, trouble, &err);
    }
    return true;
}

static void work(struct haul_batch *whole, const void *context)
{
    const struct feeding *feeding = context;
    struct trouble trouble = {.task = feeding->feed->group};
    bool has_failed = false;
    for (size_t most = whole->count; whole->stored < whole->count && !program_stopping();) {
        struct error err = {0};
        rd_kafka_message_t *const *records = &whole->records[whole->stored];
        const size_t step = count_readable(records, MIN(most, whole->count - whole->stored));
        if (step < whole->count - whole->stored)
            haul_retry(whole); /* the next batch must not write before our last step has */
        if (step == 0) {
            if (!pass_unreadable(feeding, whole, &trouble))
                return;
            continue;
        }
        CLEANUP(release_batch)
        struct feed_batch batch = {.arena = arena_with_limit(BATCH_ARENA_BYTES), .count = step};
        const bool is_prepared = prepare(feeding, records, &batch, &err);
        if (!haul_await_writing(whole))
            return;
        batch.may_presume = !has_failed && clock_steady() >= *feeding->wary_until;
        const bool is_stored = is_prepared && store(feeding, whole, &batch, &err);
        if (!is_stored) {
            has_failed = true;
            *feeding->wary_until = clock_steady() + WARY_MS;
            if (haul_retry(whole) || batch.may_presume)
                continue;
        }
        if (!is_stored && err.kind == ERR_INVALID && step > 1) {
            most = 1; /* too much at once, or one of them is to blame */
        } else if (is_stored || (err.kind == ERR_INVALID && set_aside(feeding, records[0], &err))) {
            whole->stored += step;
            be_ready(feeding->feed, &trouble);
            if (whole->stored == whole->count)
                haul_end(whole); /* before the batch is released, which takes a while */
        } else {
            wait_unready(feeding->feed, &trouble, &err);
        }
    }
}

static bool follow_rules(const struct feed *feed, const struct service *service,
                         rd_kafka_t *consumer, struct digest *subscribed, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(KIB);
    const struct rules *rules = NULL;
    if (!rulebook_borrow(service->rulebook, &arena, &rules, err))
        return false;
    CLEANUP(buf_release) struct buf names = buf_with_limit(TOPICS_BYTES);
    feed->name_topics(&names, service->config, rules);
    struct str topics = {0};
    if (!buf_finish(&names, &topics, err))
        return false;
    const struct digest wanted = digest_of(topics);
    if (str_is(str_from(subscribed->hex), wanted.hex))
        return true;
    *subscribed = wanted;
    return kafka_subscribe(consumer, (struct str_list){&topics, 1}, err);
}

static bool is_in_group(rd_kafka_t *consumer)
{
    char *id = rd_kafka_memberid(consumer);
    const bool is_member = id && id[0];
    rd_kafka_mem_free(consumer, id);
    return is_member;
}

bool feed_consume(const struct feed *feed, const struct service *service, struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    if (!kafka_consumer_new(service->config, kafka_name(service->config, feed->group, STR("")).text,
                            &consumer, err))
        return false;
    CLEANUP(haul_freep) struct haul *haul = NULL;
    if (!haul_new(&haul, err))
        return false;

    _Atomic int64_t wary_until = 0;
    const struct feeding feeding = {feed, service, &wary_until};
    struct kafka_place place = {.consumer = consumer};
    struct digest subscribed = {0};
    for (int64_t next_look = 0; !program_stopping();) {
        if (clock_steady() >= next_look) {
            if (!follow_rules(feed, service, consumer, &subscribed, err))
                return false;
            if (feed->takes_requests)
                vitals_note_group(is_in_group(consumer));
            next_look = clock_steady() + LOOK_AT_RULES_MS;
        }
        haul_in(haul, &place, work, &feeding);
    }
    return true;
}
