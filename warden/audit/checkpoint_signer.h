/* checkpoint_signer - signs checkpoints of what this warden has written, and puts them outside the
 * database.
 *
 * Trust:   the heads that it signs come from this process's memory, never from the database. Of a
 *          chain whose writer has gone it only records, in an event of its own, what it saw.
 * Errors:  what the file or the topic does not take waits in memory for the next round. While
 *          either is too far behind, nothing new is signed, so that no series gets a hole.
 * Threads: checkpoint_signer_run() is a task of `warden serve`; checkpoint_signer_finish() follows
 *          when all have ended.
 */
#pragma once
#include "warden/runtime/service.h"

/* Fails if the setting `checkpoint_file` names a file that cannot be appended to. */
MUST_CHECK bool checkpoint_signer_new(const struct config *config, struct checkpoint_signer **out,
                                      struct error *err);
void checkpoint_signer_free(struct checkpoint_signer *signer);

MUST_CHECK bool checkpoint_signer_run(const struct service *service, struct error *err);
/* Records the ends of some chains whose writer has gone. */
MUST_CHECK bool checkpoint_signer_witness(const struct service *service, struct error *err);
/* Signs what is left, and logs a failure. */
void checkpoint_signer_finish(const struct service *service);
