/* request_context - what a request's page shows around the request itself. */
#pragma once
#include "warden/web/request_view.h"

/* Puts `terms` (decision.html), `session` (steps.html), `asker` (asker.html) and `successor`. */
MUST_CHECK bool request_context_put(struct exchange *x, struct buf *data,
                                    const struct request_view *view, struct error *err);
