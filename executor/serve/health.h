/* health - whether this executor can work, and its metrics. docs/monitoring.md lists them. */
#pragma once
#include "executor/serve/executor_context.h"

struct executor_vitals;

/* Serves `executor.monitor_listen`, if it is set. The executor context must outlive it. */
MUST_CHECK bool executor_vitals_open(const struct executor_context *executor_context,
                                     struct executor_vitals **out, struct error *err);
void executor_vitals_close(struct executor_vitals *vitals);
DEFINE_CLEANUP(struct executor_vitals *, executor_vitals_close)
