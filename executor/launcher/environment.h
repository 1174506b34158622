/* environment - the variables that a job starts with. None comes from the executor's own. */
#pragma once
#include "executor/launcher/init.h"

/* The fixed ones, those of the job's `network`, then the tool's `env`. A later one wins. */
MUST_CHECK bool environment_set(const struct init_job *job, struct error *err);

/* Adds each "NAME=value" of the file, which the launcher has passed on unread. Call it last of all,
 * when every layer of the sandbox holds. The arena has to outlive the environment. */
MUST_CHECK bool environment_add_secrets(int file, struct arena *arena, struct error *err);
