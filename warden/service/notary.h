/* notary - signs checkpoints of what this warden has written, and puts them outside the database.
 *
 * Trust:   the heads that it signs come from this process's memory, never from the database. Of a
 *          chain whose writer has gone it only records, in an event of its own, what it saw.
 * Errors:  what the file or the topic does not take waits in memory for the next round. While
 *          either is too far behind, nothing new is signed, so that no series gets a hole.
 * Threads: notary_run() is a task of `warden serve`; notary_finish() follows when all have ended.
 */
#pragma once
#include "warden/service/service.h"

/* Fails if the setting `checkpoint_file` names a file that cannot be appended to. */
MUST_CHECK bool notary_new(const struct config *config, struct notary **out, struct error *err);
void notary_free(struct notary *notary);

MUST_CHECK bool notary_run(const struct service *service, struct error *err);
/* Records the ends of some chains whose writer has gone. */
MUST_CHECK bool notary_witness(const struct service *service, struct error *err);
/* Signs what is left, and logs a failure. */
void notary_finish(const struct service *service);
