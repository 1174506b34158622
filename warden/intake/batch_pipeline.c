#include "warden/intake/batch_pipeline.h"
#include "warden/intake/read_ahead.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

enum { BATCH_MESSAGES = 500, MAX_THREADS = 4 };
#define BATCH_BYTES MIB

/* Those that are full by either measure, and the last of each partition group. */
enum {
    MAX_BATCHES =
        READ_AHEAD_RUN_MESSAGES / BATCH_MESSAGES + PIPELINE_BYTES / BATCH_BYTES + 1 + MAX_THREADS
};

struct pipeline {
    rd_kafka_message_t *const *gathered;
    rd_kafka_message_t *sorted[READ_AHEAD_RUN_MESSAGES]; /* batch after batch */
    size_t count;
    struct pipeline_batch batches[MAX_BATCHES];
    size_t batch_count;
    atomic_size_t next_batch;
    pipeline_worker *work;
    const void *context;
    pthread_mutex_t lock;
    pthread_cond_t stepped;
};

bool pipeline_new(struct pipeline **out, struct error *err)
{
    struct pipeline *pipeline = *out = calloc(1, sizeof *pipeline);
    if (!pipeline)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->stepped, NULL);
    return true;
}

/* A partition group is some of the partitions. Its batches are stored one after another. */
struct partition_group {
    size_t number, of;
    size_t looked_at; /* of the gathered messages */
    struct pipeline_batch *last;
};

static bool is_in_group(const rd_kafka_message_t *record, const struct partition_group *group)
{
    size_t sum = (size_t)record->partition;
    for (const char *c = rd_kafka_topic_name(record->rkt); *c; c++)
        sum += (unsigned char)*c;
    return sum % group->of == group->number;
}

/* Returns how many messages it took. */
static size_t cut_batch(struct pipeline *pipeline, struct partition_group *group,
                        rd_kafka_message_t **records)
{
    size_t count = 0, bytes = 0;
    while (group->looked_at < pipeline->count && count < BATCH_MESSAGES && bytes < BATCH_BYTES) {
        rd_kafka_message_t *record = pipeline->gathered[group->looked_at++];
        if (is_in_group(record, group)) {
            records[count++] = record;
            bytes += record->len;
        }
    }
    if (count) {
        REQUIRE(pipeline->batch_count < MAX_BATCHES);
        struct pipeline_batch *batch = &pipeline->batches[pipeline->batch_count++];
        *batch =
            (struct pipeline_batch){records, count, .pipeline = pipeline, .before = group->last};
        if (group->last)
            group->last->is_followed = true;
        group->last = batch;
    }
    return count;
}

/* The partition groups take turns, so that threads which take batches in order seldom wait for each
 * other. */
static void cut(struct pipeline *pipeline, size_t group_count)
{
    struct partition_group groups[MAX_THREADS];
    for (size_t i = 0; i < group_count; i++)
        groups[i] = (struct partition_group){.number = i, .of = group_count};
    pipeline->batch_count = 0;
    pipeline->next_batch = 0;
    for (size_t i = 0, taken = 0; taken < pipeline->count; i++)
        taken += cut_batch(pipeline, &groups[i % group_count], &pipeline->sorted[taken]);
}

static void take_step(struct pipeline_batch *batch, enum pipeline_step step)
{
    pthread_mutex_lock(&batch->pipeline->lock);
    batch->step = step;
    pthread_cond_broadcast(&batch->pipeline->stepped);
    pthread_mutex_unlock(&batch->pipeline->lock);
}

/* Until the batch before has ended, or is at `or_at`. Returns which. */
static enum pipeline_step await_before(const struct pipeline_batch *batch, enum pipeline_step or_at)
{
    if (!batch->before)
        return PIPELINE_ENDED;
    pthread_mutex_lock(&batch->pipeline->lock);
    while (batch->before->step != PIPELINE_ENDED && batch->before->step != or_at)
        pthread_cond_wait(&batch->pipeline->stepped, &batch->pipeline->lock);
    const enum pipeline_step step = batch->before->step;
    pthread_mutex_unlock(&batch->pipeline->lock);
    return step;
}

static bool is_whole(const struct pipeline_batch *ended)
{
    return !ended || ended->stored == ended->count;
}

bool pipeline_await_writing(struct pipeline_batch *batch)
{
    const enum pipeline_step enough =
        batch->step == PIPELINE_WRITING ? PIPELINE_COMMITTING : PIPELINE_ENDED;
    batch->is_early = await_before(batch, enough) != PIPELINE_ENDED;
    return batch->is_early || is_whole(batch->before);
}

void pipeline_end_writing(struct pipeline_batch *batch)
{
    if (batch->step == PIPELINE_WRITING)
        take_step(batch, PIPELINE_COMMITTING);
}

bool pipeline_await_committing(struct pipeline_batch *batch)
{
    return await_before(batch, PIPELINE_RETRYING) == PIPELINE_ENDED && is_whole(batch->before);
}

bool pipeline_retry(struct pipeline_batch *batch)
{
    take_step(batch, PIPELINE_RETRYING);
    return batch->is_early;
}

void pipeline_end(struct pipeline_batch *batch)
{
    take_step(batch, PIPELINE_ENDED);
}

static void *take_batches(void *argument)
{
    struct pipeline *pipeline = argument;
    for (size_t i = pipeline->next_batch++; i < pipeline->batch_count; i = pipeline->next_batch++) {
        pipeline->work(&pipeline->batches[i], pipeline->context);
        pipeline_end(&pipeline->batches[i]);
    }
    return NULL;
}

static void work_on_batches(struct pipeline *pipeline, size_t thread_count)
{
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < MIN(thread_count, pipeline->batch_count) &&
           pthread_create(&helpers[started], NULL, take_batches, pipeline) == 0)
        started++;
    take_batches(pipeline);
    while (started)
        pthread_join(helpers[--started], NULL);
}

bool pipeline_run(struct pipeline *pipeline, rd_kafka_message_t *const *records, size_t count,
                  pipeline_worker *work, const void *context)
{
    REQUIRE(count <= READ_AHEAD_RUN_MESSAGES);
    pipeline->gathered = records;
    pipeline->count = count;
    pipeline->work = work;
    pipeline->context = context;
    const size_t threads = count > BATCH_MESSAGES ? MIN((size_t)get_nprocs() + 1, MAX_THREADS) : 1;
    cut(pipeline, threads);
    work_on_batches(pipeline, threads);
    for (size_t i = 0; i < pipeline->batch_count; i++)
        if (!is_whole(&pipeline->batches[i]))
            return false;
    return true;
}
