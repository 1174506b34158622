/* hide_job - apply a spec's `hide` to all of the host's that one job gets. */
#pragma once
#include "executor/staging/hide.h"
#include "executor/staging/session.h"

/* Sets `hidden` and `held` of the spec's mounts, and of the inputs that are copied from the host.
 * `session` is NULL if the job has none. The results belong to the arena. */
MUST_CHECK bool hide_job(struct sandbox_spec *spec, const struct session *session,
                         struct hide_mount *inputs, size_t input_count, struct arena *arena,
                         struct error *err);
