#include "executor/serve/offset_tracker.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

struct partition {
    int32_t number;
    int64_t next;    /* after the last message read */
    int64_t yielded; /* by offset_tracker_next_move() */
};

struct offset_tracker {
    pthread_mutex_t lock;
    struct partition *partitions;
    struct position *open;
    size_t partition_count, open_count;
    bool owes;
};

bool offset_tracker_new(struct offset_tracker **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&(*out)->lock, NULL);
    return true;
}

void offset_tracker_free(struct offset_tracker *tracker)
{
    if (!tracker)
        return;
    free(tracker->partitions);
    free(tracker->open);
    free(tracker);
}

static struct offset_tracker *lock(struct offset_tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    return tracker;
}

static void unlock(struct offset_tracker **tracker)
{
    pthread_mutex_unlock(&(*tracker)->lock);
}

#define LOCKED(tracker) \
    CLEANUP(unlock) __attribute__((unused)) struct offset_tracker *locked_ = lock(tracker)

static struct partition *find_partition(struct offset_tracker *tracker, int32_t number)
{
    for (size_t i = 0; i < tracker->partition_count; i++)
        if (tracker->partitions[i].number == number)
            return &tracker->partitions[i];
    struct partition *grown =
        reallocarray(tracker->partitions, tracker->partition_count + 1, sizeof *grown);
    if (!grown)
        return NULL;
    tracker->partitions = grown;
    grown[tracker->partition_count] = (struct partition){.number = number, .yielded = -1};
    return &grown[tracker->partition_count++];
}

bool offset_tracker_open(struct offset_tracker *tracker, struct position job, struct error *err)
{
    LOCKED(tracker);
    struct position *grown = reallocarray(tracker->open, tracker->open_count + 1, sizeof *grown);
    tracker->open = grown ?: tracker->open;
    struct partition *partition = grown ? find_partition(tracker, job.partition) : NULL;
    if (!partition) {
        tracker->owes = true;
        return fail(err, ERR_RETRY, "out of memory");
    }
    partition->next = job.offset + 1; /* it goes back when a rebalance makes us read again */
    grown[tracker->open_count++] = job;
    return true;
}

static void close_job(struct offset_tracker *tracker, struct position job)
{
    size_t i = 0;
    while (i < tracker->open_count &&
           (tracker->open[i].partition != job.partition || tracker->open[i].offset != job.offset))
        i++;
    REQUIRE(i < tracker->open_count);
    tracker->open[i] = tracker->open[--tracker->open_count];
}

void offset_tracker_settle(struct offset_tracker *tracker, struct position job)
{
    LOCKED(tracker);
    close_job(tracker, job);
}

void offset_tracker_give_back(struct offset_tracker *tracker, struct position job)
{
    LOCKED(tracker);
    close_job(tracker, job);
    tracker->owes = true;
}

bool offset_tracker_owes(struct offset_tracker *tracker)
{
    LOCKED(tracker);
    return tracker->owes;
}

void offset_tracker_restart(struct offset_tracker *tracker)
{
    LOCKED(tracker);
    tracker->partition_count = 0;
    tracker->owes = false;
}

bool offset_tracker_next_move(struct offset_tracker *tracker, struct position *out)
{
    LOCKED(tracker);
    for (size_t i = 0; !tracker->owes && i < tracker->partition_count; i++) {
        struct partition *partition = &tracker->partitions[i];
        int64_t resume = partition->next;
        for (size_t j = 0; j < tracker->open_count; j++)
            if (tracker->open[j].partition == partition->number)
                resume = MIN(resume, tracker->open[j].offset);
        if (resume != partition->yielded) {
            partition->yielded = resume;
            *out = (struct position){partition->number, resume};
            return true;
        }
    }
    return false;
}
