#include "warden/service/feed.h"
#include "common/clock.h"
#include "common/kafka_place.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/audit/mask.h"
#include "warden/policy/sensitive.h"
#include "warden/service/trouble.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

enum { BATCH_MESSAGES = 500, HAUL_MESSAGES = 16000, MAX_LANES = 4, POLL_MS = 200 };
/* Offsets move, and rebalances go on, only between hauls. One that outlasts our place in the group
 * is read again, so they are sized to take about this long. */
#define HAUL_MS SECOND_MS
#define BATCH_BYTES MIB
#define HAUL_BYTES (4 * MIB)
#define TOPICS_BYTES (16 * MIB)

/* What gathered while the last ones were being stored. */
struct haul {
    rd_kafka_message_t *records[HAUL_MESSAGES];
    bool stored[HAUL_MESSAGES];
    size_t count, room;
};

/* Some of a haul's partitions, for one thread to store. */
struct lane {
    const struct feed *feed;
    const struct service *service;
    struct haul *haul;
    size_t number, of;
    pthread_t thread;
    bool has_thread;
};

/* The messages of one transaction. */
struct batch {
    rd_kafka_message_t *records[BATCH_MESSAGES];
    bool *stored[BATCH_MESSAGES]; /* in the haul */
    size_t count, bytes;
};

/* Waits for the first only. */
static void gather(rd_kafka_t *consumer, struct haul *haul)
{
    for (size_t bytes = 0; haul->count < haul->room && bytes < HAUL_BYTES;) {
        rd_kafka_message_t *record = kafka_poll(consumer, haul->count ? 0 : POLL_MS);
        if (!record)
            return;
        haul->stored[haul->count] = false;
        haul->records[haul->count++] = record;
        bytes += record->len;
    }
}

static bool describe(struct txn *txn, const rd_kafka_message_t *record, struct feed_message *out,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_text(&source, "topic", rd_kafka_topic_name(record->rkt));
    json_put_int(&source, "partition", record->partition);
    json_put_int(&source, "offset", record->offset);
    json_close(&source, '}');
    *out = (struct feed_message){.record = record, .arrival.body = kafka_body(record)};
    return arena_copy_buf(&txn->arena, &source, &out->arrival.source, err);
}

static bool store_records(const struct feed *feed, const struct service *service,
                          rd_kafka_message_t *const *records, size_t count, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(service->store, &txn, err))
        return false;
    struct feed_message *messages = ARENA_NEW(&txn.arena, struct feed_message, count, err);
    for (size_t i = 0; messages && i < count; i++)
        if (!describe(&txn, records[i], &messages[i], err))
            return false;
    return messages && feed->handle(service, &txn, messages, count, err) && txn_commit(&txn, err);
}

static bool set_aside(const struct service *service, const rd_kafka_message_t *record,
                      struct error *err)
{
    const struct error why = *err;
    CLEANUP(txn_end) struct txn txn = {0};
    struct feed_message message = {0};
    const struct rules *rules = NULL;
    struct audit_subject subject = {0};
    struct str reason = str_from(why.text);
    if (!txn_begin(service->store, &txn, err) || !describe(&txn, record, &message, err) ||
        !rulebook_borrow(service->rulebook, &txn.arena, &rules, err) ||
        !sensitive_find_in_bytes(&txn.arena, rules, message.arrival.body, &subject.sensitive,
                                 err) ||
        !arrival_record(&txn, "message.unusable", subject, &message.arrival, reason, err) ||
        !mask_text(&txn.arena, subject.sensitive, &reason, err) || !txn_commit(&txn, err))
        return false;
    log_error("passed over the message %s: %s", message.arrival.source.ptr, reason.ptr);
    return true;
}

static void store_batch(const struct feed *feed, const struct service *service,
                        const struct batch *batch)
{
    struct trouble trouble = {.task = feed->group};
    size_t step = batch->count;
    for (size_t done = 0; done < batch->count && !program_stopping();) {
        struct error err = {0};
        rd_kafka_message_t *const *records = &batch->records[done];
        const bool stored = store_records(feed, service, records, step, &err);
        if (!stored && err.kind == ERR_INVALID && step > 1) {
            step = 1; /* too much at once, or one of them is to blame */
        } else if (stored || (err.kind == ERR_INVALID && set_aside(service, records[0], &err))) {
            for (size_t i = done; i < done + step; i++)
                *batch->stored[i] = true;
            done += step;
            trouble_over(&trouble);
        } else {
            trouble_wait(&trouble, &err);
        }
    }
}

static size_t lane_of(const rd_kafka_message_t *record, size_t lanes)
{
    size_t sum = (size_t)record->partition;
    for (const char *c = rd_kafka_topic_name(record->rkt); *c; c++)
        sum += (unsigned char)*c;
    return sum % lanes;
}

static void *store_lane(void *argument)
{
    const struct lane *lane = argument;
    struct batch batch = {0};
    for (size_t i = 0; i < lane->haul->count; i++) {
        rd_kafka_message_t *record = lane->haul->records[i];
        if (lane_of(record, lane->of) != lane->number)
            continue;
        batch.stored[batch.count] = &lane->haul->stored[i];
        batch.records[batch.count++] = record;
        batch.bytes += record->len;
        if (batch.count == BATCH_MESSAGES || batch.bytes >= BATCH_BYTES) {
            store_batch(lane->feed, lane->service, &batch);
            batch.count = batch.bytes = 0;
        }
    }
    store_batch(lane->feed, lane->service, &batch);
    return NULL;
}

/* A backlog is stored by several threads, as several wardens would. A partition keeps its order. */
static void store_haul(const struct feed *feed, const struct service *service, struct haul *haul)
{
    const size_t count = haul->count > BATCH_MESSAGES ? MIN((size_t)get_nprocs(), MAX_LANES) : 1;
    const int64_t began = clock_steady();
    struct lane lanes[MAX_LANES];
    for (size_t i = 0; i < count; i++) {
        lanes[i] =
            (struct lane){.feed = feed, .service = service, .haul = haul, .number = i, .of = count};
        lanes[i].has_thread =
            i > 0 && pthread_create(&lanes[i].thread, NULL, store_lane, &lanes[i]) == 0;
    }
    for (size_t i = 0; i < count; i++)
        if (lanes[i].has_thread)
            pthread_join(lanes[i].thread, NULL);
        else
            store_lane(&lanes[i]);
    if (haul->count >= BATCH_MESSAGES) {
        const size_t fits = haul->count * HAUL_MS / (size_t)(clock_steady() - began + 1);
        haul->room = MAX(MIN(fits, HAUL_MESSAGES), BATCH_MESSAGES);
    }
}

/* A stop leaves some unstored, but only after the last stored one of their partition. */
static void finish_haul(struct kafka_place *place, struct haul *haul)
{
    size_t stored = 0;
    for (size_t i = 0; i < haul->count; i++)
        if (haul->stored[i])
            haul->records[stored++] = haul->records[i];
        else
            rd_kafka_message_destroy(haul->records[i]);
    kafka_place_pass(place, haul->records, stored);
    while (stored)
        rd_kafka_message_destroy(haul->records[--stored]);
    haul->count = 0;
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

bool feed_consume(const struct feed *feed, const struct service *service, struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    if (!kafka_consumer_new(service->config, kafka_name(service->config, feed->group, STR("")).text,
                            &consumer, err))
        return false;

    struct haul haul = {.room = (size_t)2 * BATCH_MESSAGES};
    struct kafka_place place = {.consumer = consumer};
    struct digest subscribed = {0};
    for (int64_t next_look = 0; !program_stopping();) {
        if (clock_steady() >= next_look) {
            if (!follow_rules(feed, service, consumer, &subscribed, err))
                return false;
            next_look = clock_steady() + POLL_MS;
        }
        gather(consumer, &haul);
        store_haul(feed, service, &haul);
        finish_haul(&place, &haul);
    }
    return true;
}
