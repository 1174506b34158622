/* job_metrics - what an executor counts for /metrics. Any thread may add to them. */
#pragma once
#include "common/metrics.h"

struct job_metrics {
    atomic_int_fast64_t busy_slots, waiting_jobs;
    atomic_int_fast64_t claims_won, claims_lost, claims_unsettled;
    atomic_int_fast64_t messages_dropped, outcomes_lost;
    struct histogram jobs;

    /* Of the launcher's sandboxes, on which every level is built. */
    atomic_int_fast64_t spares, started_ahead, started_cold;
    struct histogram sandbox_waits;
};

extern struct job_metrics job_metrics;
