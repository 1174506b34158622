/* staged - jobs on the changes that a run has staged, in an executor of our own.
 *
 * Memory:  CLEANUP(staged_close) struct staged staged = {...}, with the first four set. Reports
 * live in the arena.
 */
#pragma once
#include "common/config.h"
#include "warden/cli/cell/record.h"
#include "warden/cli/local/child_executor.h"

#define STAGED_ARENA_BYTES (512 * MIB)

struct staged {
    struct arena *arena;
    const char *config_path;
    const struct config *config;
    struct record *record;

    struct secret_list secrets;
    struct child_executor executor;
};
void staged_close(struct staged *staged);

/* `action` is show or discard; `paths` are as the cell saw them, and none means all. */
MUST_CHECK bool staged_run(struct staged *staged, const char *action, struct str_list paths,
                           const struct json **report, struct error *err);
/* The trial of an apply: see warden/model/change_set.h. */
MUST_CHECK bool staged_list(struct staged *staged, const struct json **report, struct error *err);
/* Does nothing unless the changes still have these findings. `omit` is a list of paths, or NULL. */
MUST_CHECK bool staged_apply(struct staged *staged, struct str id, struct str findings,
                             const struct json *omit, const struct json **report,
                             struct error *err);
/* Lets the run expire after so long, if it has no changes left. Saves its record either way. */
MUST_CHECK bool staged_expire(struct staged *staged, int64_t after_ms, struct error *err);

/* Fails with the report's reason, unless it has succeeded; then prints its output. */
MUST_CHECK bool staged_print(const struct json *report, struct error *err);
