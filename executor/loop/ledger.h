/* ledger - which jobs of one topic have been read, and which of those still await their claim.
 *
 * Claims end in any order. A partition's offset may pass a job only when its claim is settled:
 * won, lost or too late. From then on the warden answers for the job.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"

struct ledger;

struct position {
    int32_t partition;
    int64_t offset;
};

MUST_CHECK bool ledger_new(struct ledger **out, struct error *err);
void ledger_free(struct ledger *ledger);

/* For each message in the order read. Then call exactly one of the next two. */
MUST_CHECK bool ledger_open(struct ledger *ledger, struct position job, struct error *err);
void ledger_settle(struct ledger *ledger, struct position job);
/* The job has to be read again, by us or by another. No offset moves until ledger_restart(). */
void ledger_give_back(struct ledger *ledger, struct position job);
bool ledger_owes(struct ledger *ledger); /* a job was given back */
/* Before reading with a new consumer, which starts at the committed offsets. */
void ledger_restart(struct ledger *ledger);

/* A partition whose offset has moved since it was last yielded, and where reading may resume. */
bool ledger_next_move(struct ledger *ledger, struct position *out);
