/* record - a run whose folder was staged, as it is kept for `warden changes` and `--resume`.
 *
 *     $XDG_STATE_HOME/warden/cells/SESSION/run.json   with what profile.h writes beside it
 *     $XDG_STATE_HOME/warden/cells/.layers            the executors' `executor.workspaces`
 *
 * Memory:  CLEANUP(record_release) struct record record = RECORD_NONE. The texts are the arena's.
 */
#pragma once
#include "common/clock.h"
#include "common/json.h"

/* How long a layer lasts: while it has changes, and once it has none. */
#define RECORD_KEPT_MS (3650 * DAY_MS)
#define RECORD_DONE_MS (7 * DAY_MS)

struct record {
    struct str session, agent, folder, program;
    struct str rules; /* the path of the rule file, or empty if a server decides */
    const struct json *terms;
    int64_t started_at;
    int64_t expires_at;              /* 0 while it may have changes */
    struct str request_id, findings; /* of a request that was sent, and has not been used */
    struct str applied;              /* the id by which its last apply is undone */

    /* These are not stored. */
    struct str path; /* of its own folder */
    int lock;
    bool is_busy; /* another process has it */
};
#define RECORD_NONE ((struct record){.lock = -1})

/* All that have not expired, oldest first. From now on our executors use their layers. */
MUST_CHECK bool record_list(struct arena *arena, struct record **out, size_t *count,
                            struct error *err);
/* Takes the one whose session starts with `name`. NULL and "last" mean the latest run in the
 * current folder. Fails if it is busy. */
MUST_CHECK bool record_take(struct arena *arena, const char *name, struct record *out,
                            struct error *err);
/* Makes the folder of one that has its session, and takes it. */
MUST_CHECK bool record_begin(struct arena *arena, struct record *record, struct error *err);
MUST_CHECK bool record_save(const struct record *record, struct error *err);
void record_remove(const struct record *record);
void record_release(struct record *record);
