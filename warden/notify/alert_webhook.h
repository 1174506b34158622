/* alert_webhook - post each alert to the operator's URL. None is folded. */
#pragma once
#include "warden/runtime/service.h"

struct alert_webhook {
    struct str url, key;
};

/* *out is NULL if none is set. It lives in the arena. */
MUST_CHECK bool alert_webhook_load(struct arena *arena, const struct config *config,
                                   const struct alert_webhook **out, struct error *err);
/* Runs until the program stops. */
MUST_CHECK bool alert_webhook_run(const struct service *service, struct error *err);
