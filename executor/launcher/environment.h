/* environment - the variables that a job starts with. None comes from the executor's own. */
#pragma once
#include "executor/launcher/init.h"

/* The fixed ones, those of the network grant, then the tool's `env`. A later one wins. */
MUST_CHECK bool environment_set(const struct init_job *job, struct error *err);
