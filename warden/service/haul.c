#include "warden/service/haul.h"
#include "common/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

enum { BATCH_MESSAGES = 500, HAUL_MESSAGES = 32000, MAX_THREADS = 4, POLL_MS = 200 };
#define BATCH_BYTES MIB
#define HAUL_BYTES (8 * MIB)
/* Offsets move, and rebalances go on, only between hauls. One that outlasts our place in the group
 * is read again, so they are sized to take about this long. */
#define HAUL_MS SECOND_MS

/* Those that are full by either measure, and the last of each lane. */
enum { MAX_BATCHES = HAUL_MESSAGES / BATCH_MESSAGES + HAUL_BYTES / BATCH_BYTES + 1 + MAX_THREADS };

struct haul {
    rd_kafka_message_t *gathered[HAUL_MESSAGES];
    rd_kafka_message_t *sorted[HAUL_MESSAGES]; /* batch after batch */
    size_t count, room;
    struct haul_batch batches[MAX_BATCHES];
    size_t batch_count;
    atomic_size_t next_batch;
    haul_worker *work;
    const void *context;
    pthread_mutex_t lock;
    pthread_cond_t stepped;
};

bool haul_new(struct haul **out, struct error *err)
{
    struct haul *haul = *out = calloc(1, sizeof *haul);
    if (!haul)
        return fail(err, ERR_RETRY, "out of memory");
    haul->room = (size_t)2 * BATCH_MESSAGES;
    pthread_mutex_init(&haul->lock, NULL);
    pthread_cond_init(&haul->stepped, NULL);
    return true;
}

void haul_free(struct haul *haul)
{
    free(haul);
}

/* Waits for the first only. */
static void gather(struct haul *haul, rd_kafka_t *consumer)
{
    haul->count = 0;
    for (size_t bytes = 0; haul->count < haul->room && bytes < HAUL_BYTES;) {
        rd_kafka_message_t *record = kafka_poll(consumer, haul->count ? 0 : POLL_MS);
        if (!record)
            return;
        haul->gathered[haul->count++] = record;
        bytes += record->key_len + record->len;
    }
}

/* A lane is some of the partitions. Its batches are stored one after another. */
struct lane {
    size_t number, of;
    size_t looked_at; /* of the gathered messages */
    struct haul_batch *last;
};

static bool is_in_lane(const rd_kafka_message_t *record, const struct lane *lane)
{
    size_t sum = (size_t)record->partition;
    for (const char *c = rd_kafka_topic_name(record->rkt); *c; c++)
        sum += (unsigned char)*c;
    return sum % lane->of == lane->number;
}

/* Returns how many messages it took. */
static size_t cut_batch(struct haul *haul, struct lane *lane, rd_kafka_message_t **records)
{
    size_t count = 0, bytes = 0;
    while (lane->looked_at < haul->count && count < BATCH_MESSAGES && bytes < BATCH_BYTES) {
        rd_kafka_message_t *record = haul->gathered[lane->looked_at++];
        if (is_in_lane(record, lane)) {
            records[count++] = record;
            bytes += record->len;
        }
    }
    if (count) {
        REQUIRE(haul->batch_count < MAX_BATCHES);
        struct haul_batch *batch = &haul->batches[haul->batch_count++];
        *batch = (struct haul_batch){records, count, .haul = haul, .before = lane->last};
        if (lane->last)
            lane->last->is_followed = true;
        lane->last = batch;
    }
    return count;
}

/* The lanes take turns, so that threads which take batches in order seldom wait for each other. */
static void cut(struct haul *haul, size_t lane_count)
{
    struct lane lanes[MAX_THREADS];
    for (size_t i = 0; i < lane_count; i++)
        lanes[i] = (struct lane){.number = i, .of = lane_count};
    haul->batch_count = 0;
    haul->next_batch = 0;
    for (size_t i = 0, taken = 0; taken < haul->count; i++)
        taken += cut_batch(haul, &lanes[i % lane_count], &haul->sorted[taken]);
}

static void take_step(struct haul_batch *batch, enum haul_step step)
{
    pthread_mutex_lock(&batch->haul->lock);
    batch->step = step;
    pthread_cond_broadcast(&batch->haul->stepped);
    pthread_mutex_unlock(&batch->haul->lock);
}

/* Until the batch before has ended, or is at `or_at`. Returns which. */
static enum haul_step await_before(const struct haul_batch *batch, enum haul_step or_at)
{
    if (!batch->before)
        return HAUL_ENDED;
    pthread_mutex_lock(&batch->haul->lock);
    while (batch->before->step != HAUL_ENDED && batch->before->step != or_at)
        pthread_cond_wait(&batch->haul->stepped, &batch->haul->lock);
    const enum haul_step step = batch->before->step;
    pthread_mutex_unlock(&batch->haul->lock);
    return step;
}

static bool is_whole(const struct haul_batch *ended)
{
    return !ended || ended->stored == ended->count;
}

bool haul_await_writing(struct haul_batch *batch)
{
    const enum haul_step enough = batch->step == HAUL_WRITING ? HAUL_COMMITTING : HAUL_ENDED;
    batch->is_early = await_before(batch, enough) != HAUL_ENDED;
    return batch->is_early || is_whole(batch->before);
}

bool haul_await_committing(struct haul_batch *batch)
{
    if (batch->step == HAUL_WRITING)
        take_step(batch, HAUL_COMMITTING);
    return await_before(batch, HAUL_RETRYING) == HAUL_ENDED && is_whole(batch->before);
}

bool haul_retry(struct haul_batch *batch)
{
    take_step(batch, HAUL_RETRYING);
    return batch->is_early;
}

void haul_end(struct haul_batch *batch)
{
    take_step(batch, HAUL_ENDED);
}

static void *take_batches(void *argument)
{
    struct haul *haul = argument;
    for (size_t i = haul->next_batch++; i < haul->batch_count; i = haul->next_batch++) {
        haul->work(&haul->batches[i], haul->context);
        haul_end(&haul->batches[i]);
    }
    return NULL;
}

static void work_on_batches(struct haul *haul, size_t thread_count)
{
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < MIN(thread_count, haul->batch_count) &&
           pthread_create(&helpers[started], NULL, take_batches, haul) == 0)
        started++;
    take_batches(haul);
    while (started)
        pthread_join(helpers[--started], NULL);
}

/* A stop leaves some unstored, but only after the last stored one of their partition. */
static void pass_stored(struct haul *haul, struct kafka_place *place)
{
    size_t stored = 0;
    for (size_t i = 0; i < haul->batch_count; i++)
        for (size_t j = 0; j < haul->batches[i].stored; j++)
            haul->gathered[stored++] = haul->batches[i].records[j];
    kafka_place_pass(place, haul->gathered, stored);
    for (size_t i = 0; i < haul->count; i++)
        rd_kafka_message_destroy(haul->sorted[i]);
}

void haul_in(struct haul *haul, struct kafka_place *place, haul_worker *work, const void *context)
{
    gather(haul, place->consumer);
    const int64_t began = clock_steady();
    const size_t threads =
        haul->count > BATCH_MESSAGES ? MIN((size_t)get_nprocs() + 1, MAX_THREADS) : 1;
    haul->work = work;
    haul->context = context;
    cut(haul, threads);
    work_on_batches(haul, threads);
    if (haul->count >= BATCH_MESSAGES) {
        const size_t fits = haul->count * HAUL_MS / (size_t)(clock_steady() - began + 1);
        haul->room = MAX(MIN(fits, HAUL_MESSAGES), BATCH_MESSAGES);
    }
    pass_stored(haul, place);
}
