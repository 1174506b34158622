/* hide_job - apply a spec's `hide` to all of the host's that one job gets. */
#pragma once
#include "executor/staging/hide.h"
#include "executor/staging/session.h"

/* Of a spec's `hide`, which may be NULL. */
MUST_CHECK bool hide_job_globs(const struct json *hide, struct arena *arena, struct str_list *out,
                               struct error *err);
/* Sets `hidden`, `held` and `stand_ins` of the spec's mounts, and of the inputs that are copied
 * from the host. `session` is NULL if the job has none; its layers note what is hidden. The results
 * belong to the arena. */
MUST_CHECK bool hide_job(struct sandbox_spec *spec, const struct session *session,
                         struct hide_mount *inputs, size_t input_count, struct arena *arena,
                         struct error *err);
