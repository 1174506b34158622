/* vitals - whether this warden can work, and its metrics. docs/monitoring.md lists them.
 *
 * Threads: any, between vitals_open() and vitals_close(). A process has one warden.
 */
#pragma once
#include "common/monitor.h"
#include "warden/service/service.h"

/* Serves `monitor_listen`, if it is set. The service need not have its store yet. */
MUST_CHECK bool vitals_open(const struct service *service, struct error *err);
/* From now on it has one, and its rules. */
void vitals_started(void);
void vitals_close(void);

/* Whether the last attempt to reload the rules worked. */
void vitals_note_reload(bool worked);
/* Whether the consumer of requests is a member of its group. */
void vitals_note_group(bool is_member);
/* A batch of requests has begun to fail; or, once for each such call, no longer does. */
void vitals_note_batch(bool is_failing);
/* See monitor_put_readiness(). */
unsigned vitals_put_readiness(struct buf *out);
