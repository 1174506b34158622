/* merge - add what a job has changed to its session's layers, in time that depends only on that.
 *
 * Trust:   the overlays' upper folders are hostile, but nothing of the job is alive. FIFOs, sockets
 *          and devices are left out, and hard links become copies. No error quotes a name.
 */
#pragma once
#include "executor/staging/session.h"

/* Changes no layer yet, so the overlays can still be read. Sets *full if it fails because a layer
 * would hold more than `disk`. */
MUST_CHECK bool merge_prepare(struct session *session, const struct sandbox *sandbox, int64_t disk,
                              bool *full, struct error *err);
/* Keeps what was prepared: for all layers, or for none. */
MUST_CHECK bool merge_commit(struct session *session, struct error *err);

/* A durable job's changes are merged from the disk: at its end or, after a crash, by the session's
 * next job. That can be repeated, and no limit holds it up. */

MUST_CHECK bool merge_expect_durable(const struct session *session, struct error *err);
MUST_CHECK bool merge_durable(struct session *session, struct error *err);
MUST_CHECK bool merge_abandon_durable(const struct session *session, struct error *err);
