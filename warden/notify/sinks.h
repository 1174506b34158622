/* sinks - all the places that notifications go to: Slack, the two webhooks, and e-mail. */
#pragma once
#include "warden/runtime/service.h"

/* Fills in those of the service that its settings name. They live in the arena. */
MUST_CHECK bool sinks_load(struct arena *arena, struct service *service, struct error *err);
/* Logs each route for a group that no rule asks. */
void sinks_warn_of_groups(const struct service *service, const struct rules *rules);
/* Before anything can happen that they should hear of. */
MUST_CHECK bool sinks_enrol(const struct service *service, struct error *err);
