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

struct offset_tracker;

struct position {
    int32_t partition;
    int64_t offset;
};

MUST_CHECK bool offset_tracker_new(struct offset_tracker **out, struct error *err);
void offset_tracker_free(struct offset_tracker *tracker);

/* For each message in the order read. Then call exactly one of the next two. */
MUST_CHECK bool offset_tracker_open(struct offset_tracker *tracker, struct position job,
                                    struct error *err);
void offset_tracker_settle(struct offset_tracker *tracker, struct position job);
/* The job has to be read again, by us or by another. No offset moves until
 * offset_tracker_restart(). */
void offset_tracker_give_back(struct offset_tracker *tracker, struct position job);
bool offset_tracker_owes(struct offset_tracker *tracker); /* a job was given back */
/* Before reading with a new consumer, which starts at the committed offsets. */
void offset_tracker_restart(struct offset_tracker *tracker);

/* A partition whose offset has moved since it was last yielded, and where reading may resume. */
bool offset_tracker_next_move(struct offset_tracker *tracker, struct position *out);
