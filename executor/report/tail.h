/* tail - the last lines that a running job has printed, for its heartbeat to carry.
 *
 * They are the `printed` of docs/api.md. Each time they are sent whole, so a lost one does no harm.
 *
 * Trust:   they have passed the filter. A line that has not ended could be half a secret, and
 * waits. Threads: the job's updates it, and any may read it.
 */
#pragma once
#include "executor/report/capture.h"

#include <pthread.h>

struct tail {
    pthread_mutex_t lock;
    struct buf json;
    uint64_t end;   /* how much of both streams it has seen; 0 while there is nothing */
    uint64_t total; /* of their raw bytes, at the last update */
};
#define TAIL_EMPTY ((struct tail){PTHREAD_MUTEX_INITIALIZER, .json = buf_with_limit(MIB)})

/* Leaves the streams, and so the job's result, as they are. */
void tail_update(struct tail *tail, const struct capture streams[static 2]);
/* Appends the JSON if it has come further than `end`, and returns how far it is. */
uint64_t tail_read(struct tail *tail, uint64_t end, struct buf *out);
void tail_release(struct tail *tail);
