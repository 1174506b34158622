/* The messages between wardens and executors are read, or refused with a reason. */
#include "tests/fuzz/fuzz.h"

#include "common/job.h"

FUZZ_TARGET(job)
{
    struct error err = {0};
    struct job job;
    struct job_claim claim;
    struct job_lease lease;
    struct job_outcome outcome;
    if (FUZZ_ACCEPTS(job_read(arena, input, &job, &err)))
        REQUIRE(job.name.id.len > 0);
    if (FUZZ_ACCEPTS(job_read_claim(arena, input, &claim, &err)))
        REQUIRE(claim.name.id.len > 0);
    if (FUZZ_ACCEPTS(job_read_outcome(arena, input, &outcome, &err)))
        REQUIRE(outcome.name.id.len > 0);
    REQUIRE(job_read_lease(arena, input, &lease, &err) || err.text[0] != '\0');
}
