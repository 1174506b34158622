/* outcome - sign a job's outcome and send it to Kafka. Its lease is kept until the broker has it.
 *
 * Each message costs the broker a request and the warden a commit. So the outcomes of an agent that
 * has a backlog of short jobs may wait a moment, and go together.
 *
 * Errors:  are logged here.
 * Threads: any.
 */
#pragma once
#include "executor/serve/lease.h"

/* From its claim to its outcome. It has to be on the heap. */
struct claimed_job {
    struct arena arena;
    struct job job;
    struct lease lease;
    struct buf report;
    struct job_outcome outcome;
};
void claimed_job_free(struct claimed_job *claimed);
DEFINE_CLEANUP(struct claimed_job *, claimed_job_free)

struct outcome_sender;

MUST_CHECK bool outcome_sender_new(struct outcome_sender **out, struct error *err);
/* Sends what still waits. NULL is fine. */
void outcome_sender_free(struct outcome_sender *sender);

/* Takes the job over. Unless it is left to wait, this outlasts a broker that is away, for as long
 * as the program runs. */
void outcome_send(struct outcome_sender *sender, struct claimed_job *claimed, bool may_wait);
