/* health - whether this executor can work, and its metrics. docs/monitoring.md lists them. */
#pragma once
#include "executor/serve/executor_context.h"

struct executor_health;

/* Serves `executor.monitor_listen`, if it is set. The executor context must outlive it. */
MUST_CHECK bool executor_health_open(const struct executor_context *executor,
                                     struct executor_health **out, struct error *err);
void executor_health_close(struct executor_health *health);
DEFINE_CLEANUP(struct executor_health *, executor_health_close)
