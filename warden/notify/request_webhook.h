/* request_webhook - post summaries to each group's URL: as signed JSON, or for ntfy or Teams. */
#pragma once
#include "warden/notify/notifier.h"

/* *out is NULL if none is set. It lives in the arena. */
MUST_CHECK bool request_webhook_load(struct arena *arena, const struct config *config,
                                     const struct notifier **out, struct error *err);
/* Runs until the program stops. */
MUST_CHECK bool request_webhook_run(const struct service *service, struct error *err);
