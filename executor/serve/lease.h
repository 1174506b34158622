/* lease - win a job from the warden, and keep the right to run it.
 *
 * The right is a timer that each heartbeat pushes back. The job is killed when it fires, so a
 * heartbeat that hangs cannot keep a job alive.
 *
 * Memory:  CLEANUP(lease_end) struct lease lease = lease_for(executor, job).
 * Threads: one, besides the heartbeat's own.
 */
#pragma once
#include "common/digest.h"
#include "common/job.h"
#include "executor/report/kept.h"
#include "executor/report/tail.h"
#include "executor/serve/executor_context.h"

#include <pthread.h>
#include <stdatomic.h>

struct lease {
    struct digest nonce;
    int stop_fd;      /* readable when the job has to end */
    struct tail tail; /* for the job to fill, and heartbeats to carry */

    /* The rest is the module's. */
    const struct executor_context *executor;
    const struct job *job;
    struct digest workspaces;
    int64_t ends_at, beat_ms; /* on the monotonic clock */
    uint64_t tail_sent;
    int done_fd;
    pthread_t heartbeat;
    bool beating;
    atomic_bool was_told_to_stop;
};

struct lease lease_for(const struct executor_context *executor, const struct job *job);

enum claim {
    CLAIM_UNSETTLED, /* we cannot claim it, but another executor may */
    CLAIM_LOST,      /* it is another's, cancelled or too late */
    CLAIM_WON,
};
/* Tries until the warden answers, the job's deadline passes or the program stops. Logs why a claim
 * was not won. From a win until lease_end(), heartbeats renew the lease. */
enum claim lease_claim(struct lease *lease);
/* For a job that was won: hands output to the warden, a piece in each claim. */
struct keeper lease_keeper(struct lease *lease);
/* A sentence on why stop_fd has become readable, if no order did that. Else empty. */
struct str lease_interruption(const struct lease *lease);
void lease_end(struct lease *lease);
