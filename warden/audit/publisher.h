/* publisher - copy every event to the topic `audit`, at least once. The trail is its own outbox:
 * all that is stored for this is one number, so that a missing topic holds up nothing else. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool publisher_run(const struct service *service, struct error *err);
