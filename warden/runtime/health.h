/* health - whether this warden can work, and its metrics. docs/monitoring.md lists them.
 *
 * Threads: any, between health_open() and health_close(). A process has one warden.
 */
#pragma once
#include "common/health_server.h"
#include "warden/runtime/service.h"

/* Serves `monitor_listen`, if it is set. The service need not have its store yet. */
MUST_CHECK bool health_open(const struct service *service, struct error *err);
/* From now on it has one, and its rules. */
void health_started(void);
void health_close(void);

/* Whether the last attempt to reload the rules worked. */
void health_note_reload(bool worked);
/* Whether the consumer of requests is a member of its group, and has begun to read. */
void health_note_group(bool is_member);
/* A batch of requests has begun to fail; or, once for each such call, no longer does. */
void health_note_batch(bool is_failing);
void health_note_waiting(size_t calls);
/* See health_server_put_readiness(). */
unsigned health_put_readiness(struct buf *out);
