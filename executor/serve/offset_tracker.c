#include "executor/serve/offset_tracker.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

TAILQ_HEAD(open_jobs, open_job);

struct partition {
    int32_t number;
    int64_t next;          /* after the last message read; 0 if none was */
    int64_t yielded;       /* by offset_tracker_next_move() */
    struct open_jobs open; /* by offset */
    struct partition *other;
};

struct offset_tracker {
    pthread_mutex_t lock;
    struct partition *partitions;
    size_t open_count;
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
    while (tracker && tracker->partitions) {
        struct partition *partition = tracker->partitions;
        tracker->partitions = partition->other;
        free(partition);
    }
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

static struct partition *find_partition(const struct offset_tracker *tracker, int32_t number)
{
    struct partition *partition = tracker->partitions;
    while (partition && partition->number != number)
        partition = partition->other;
    return partition;
}

static struct partition *add_partition(struct offset_tracker *tracker, int32_t number)
{
    struct partition *partition = malloc(sizeof *partition);
    if (!partition)
        return NULL;
    *partition = (struct partition){number, .yielded = -1, .other = tracker->partitions};
    TAILQ_INIT(&partition->open);
    return tracker->partitions = partition;
}

bool offset_tracker_open(struct offset_tracker *tracker, struct open_job *job, struct error *err)
{
    LOCKED(tracker);
    const struct position at = job->position;
    struct partition *partition =
        find_partition(tracker, at.partition) ?: add_partition(tracker, at.partition);
    if (!partition)
        return fail(err, ERR_RETRY, "out of memory");
    partition->next = at.offset + 1;
    struct open_job *before = TAILQ_LAST(&partition->open, open_jobs);
    while (before && before->position.offset > at.offset) /* it is being read again */
        before = TAILQ_PREV(before, open_jobs, link);
    if (before)
        TAILQ_INSERT_AFTER(&partition->open, before, job, link);
    else
        TAILQ_INSERT_HEAD(&partition->open, job, link);
    tracker->open_count++;
    return true;
}

static void close_job(struct offset_tracker *tracker, struct open_job *job)
{
    struct partition *partition = find_partition(tracker, job->position.partition);
    REQUIRE(partition);
    TAILQ_REMOVE(&partition->open, job, link);
    tracker->open_count--;
}

void offset_tracker_settle(struct offset_tracker *tracker, struct open_job *job)
{
    LOCKED(tracker);
    close_job(tracker, job);
}

void offset_tracker_give_back(struct offset_tracker *tracker, struct open_job *job)
{
    LOCKED(tracker);
    if (job)
        close_job(tracker, job);
    tracker->owes = true;
}

bool offset_tracker_owes(struct offset_tracker *tracker)
{
    LOCKED(tracker);
    return tracker->owes;
}

bool offset_tracker_has_open(struct offset_tracker *tracker)
{
    LOCKED(tracker);
    return tracker->open_count > 0;
}

bool offset_tracker_rewind(struct offset_tracker *tracker, struct position from)
{
    LOCKED(tracker);
    struct partition *partition = find_partition(tracker, from.partition);
    if (!partition || partition->next <= from.offset)
        return false;
    partition->next = from.offset;
    return true;
}

void offset_tracker_restart(struct offset_tracker *tracker)
{
    LOCKED(tracker);
    for (struct partition *each = tracker->partitions; each; each = each->other) {
        each->next = 0;
        each->yielded = -1;
    }
    tracker->owes = false;
}

bool offset_tracker_next_move(struct offset_tracker *tracker, struct position *out)
{
    LOCKED(tracker);
    for (struct partition *each = tracker->partitions; each && !tracker->owes; each = each->other) {
        const struct open_job *oldest = TAILQ_FIRST(&each->open);
        const int64_t resume = oldest ? MIN(oldest->position.offset, each->next) : each->next;
        if (each->next && resume != each->yielded) {
            each->yielded = resume;
            *out = (struct position){each->number, resume};
            return true;
        }
    }
    return false;
}
