/* webhook - post each alert to the operator's URL, signed as Standard Webhooks describes. */
#pragma once
#include "warden/runtime/service.h"

/* *out is NULL if no webhook is set. It lives in the arena. */
MUST_CHECK bool webhook_load(struct arena *arena, const struct config *config,
                             const struct webhook **out, struct error *err);
/* Runs until the program stops. */
MUST_CHECK bool webhook_run(const struct service *service, struct error *err);
