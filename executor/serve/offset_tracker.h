/* offset_tracker - which jobs of one topic have been read, and which of those still await their
 * claim.
 *
 * Claims end in any order. A partition's offset may pass a job only when its claim is settled:
 * won, lost or too late. From then on the warden answers for the job.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"

#include <sys/queue.h>

struct offset_tracker;

struct position {
    int32_t partition;
    int64_t offset;
};

/* The caller's, and it must not move while it is open. */
struct open_job {
    struct position position;
    TAILQ_ENTRY(open_job) link;
};

MUST_CHECK bool offset_tracker_new(struct offset_tracker **out, struct error *err);
void offset_tracker_free(struct offset_tracker *tracker);

/* For each message in the order read. Then call exactly one of the next two. */
MUST_CHECK bool offset_tracker_open(struct offset_tracker *tracker, struct open_job *job,
                                    struct error *err);
void offset_tracker_settle(struct offset_tracker *tracker, struct open_job *job);
/* The job has to be read again, by us or by another. No offset moves until
 * offset_tracker_restart(). `job` is NULL for one that was never opened. */
void offset_tracker_give_back(struct offset_tracker *tracker, struct open_job *job);
bool offset_tracker_owes(struct offset_tracker *tracker); /* a job was given back */
bool offset_tracker_has_open(struct offset_tracker *tracker);

/* Takes the partition's messages from this offset on as not read yet, so that settling their jobs
 * moves nothing. False if none of them had been read. */
bool offset_tracker_rewind(struct offset_tracker *tracker, struct position from);
/* Before reading with a new consumer, which starts at the committed offsets. */
void offset_tracker_restart(struct offset_tracker *tracker);

/* A partition whose offset has moved since it was last yielded, and where reading may resume. */
bool offset_tracker_next_move(struct offset_tracker *tracker, struct position *out);
