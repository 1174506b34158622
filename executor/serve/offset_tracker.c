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

void offset_tracker_free(struct offset_tracker *offset_tracker)
{
    if (!offset_tracker)
        return;
    free(offset_tracker->partitions);
    free(offset_tracker->open);
    free(offset_tracker);
}

static struct offset_tracker *lock(struct offset_tracker *offset_tracker)
{
    pthread_mutex_lock(&offset_tracker->lock);
    return offset_tracker;
}

static void unlock(struct offset_tracker **offset_tracker)
{
    pthread_mutex_unlock(&(*offset_tracker)->lock);
}

#define LOCKED(offset_tracker) \
    CLEANUP(unlock) __attribute__((unused)) struct offset_tracker *locked_ = lock(offset_tracker)

static struct partition *find_partition(struct offset_tracker *offset_tracker, int32_t number)
{
    for (size_t i = 0; i < offset_tracker->partition_count; i++)
        if (offset_tracker->partitions[i].number == number)
            return &offset_tracker->partitions[i];
    struct partition *grown = reallocarray(offset_tracker->partitions,
                                           offset_tracker->partition_count + 1, sizeof *grown);
    if (!grown)
        return NULL;
    offset_tracker->partitions = grown;
    grown[offset_tracker->partition_count] = (struct partition){.number = number, .yielded = -1};
    return &grown[offset_tracker->partition_count++];
}

bool offset_tracker_open(struct offset_tracker *offset_tracker, struct position job,
                         struct error *err)
{
    LOCKED(offset_tracker);
    struct position *grown =
        reallocarray(offset_tracker->open, offset_tracker->open_count + 1, sizeof *grown);
    offset_tracker->open = grown ?: offset_tracker->open;
    struct partition *partition = grown ? find_partition(offset_tracker, job.partition) : NULL;
    if (!partition) {
        offset_tracker->owes = true;
        return fail(err, ERR_RETRY, "out of memory");
    }
    partition->next = job.offset + 1; /* it goes back when a rebalance makes us read again */
    grown[offset_tracker->open_count++] = job;
    return true;
}

static void close_job(struct offset_tracker *offset_tracker, struct position job)
{
    size_t i = 0;
    while (i < offset_tracker->open_count && (offset_tracker->open[i].partition != job.partition ||
                                              offset_tracker->open[i].offset != job.offset))
        i++;
    REQUIRE(i < offset_tracker->open_count);
    offset_tracker->open[i] = offset_tracker->open[--offset_tracker->open_count];
}

void offset_tracker_settle(struct offset_tracker *offset_tracker, struct position job)
{
    LOCKED(offset_tracker);
    close_job(offset_tracker, job);
}

void offset_tracker_give_back(struct offset_tracker *offset_tracker, struct position job)
{
    LOCKED(offset_tracker);
    close_job(offset_tracker, job);
    offset_tracker->owes = true;
}

bool offset_tracker_owes(struct offset_tracker *offset_tracker)
{
    LOCKED(offset_tracker);
    return offset_tracker->owes;
}

void offset_tracker_restart(struct offset_tracker *offset_tracker)
{
    LOCKED(offset_tracker);
    offset_tracker->partition_count = 0;
    offset_tracker->owes = false;
}

bool offset_tracker_next_move(struct offset_tracker *offset_tracker, struct position *out)
{
    LOCKED(offset_tracker);
    for (size_t i = 0; !offset_tracker->owes && i < offset_tracker->partition_count; i++) {
        struct partition *partition = &offset_tracker->partitions[i];
        int64_t resume = partition->next;
        for (size_t j = 0; j < offset_tracker->open_count; j++)
            if (offset_tracker->open[j].partition == partition->number)
                resume = MIN(resume, offset_tracker->open[j].offset);
        if (resume != partition->yielded) {
            partition->yielded = resume;
            *out = (struct position){partition->number, resume};
            return true;
        }
    }
    return false;
}
