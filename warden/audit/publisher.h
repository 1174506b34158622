/* publisher - the two tasks of a warden that read the trail behind its writers. Each runs until the
 * program stops.
 */
#pragma once
#include "warden/runtime/service.h"

/* Copies every event to the topic `audit`, at least once. The trail is its own outbox: all that is
 * stored for this is one number, so that a topic which is missing holds up nothing else. */
MUST_CHECK bool scribe_publish(const struct service *service, struct error *err);
/* Keeps the summaries of warden/store/audit_summary.h. */
MUST_CHECK bool scribe_sum_up(const struct service *service, struct error *err);
