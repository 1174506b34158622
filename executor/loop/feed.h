/* feed - read one pool's jobs, and hand each to a free slot.
 *
 * Kafka gives a partition to one member of a group. So an executor that cannot take its jobs,
 * because it stays full or the warden refuses it, leaves the group and lets the others have them.
 */
#pragma once
#include "executor/loop/crew.h"

struct feed {
    const struct station *station;
    struct crew *crew;
    struct str pool;
    struct ledger *ledger; /* must outlive the crew */
};

/* Returns when the program stops. */
MUST_CHECK bool feed_run(const struct feed *feed, struct error *err);
