/* history - the earlier requests in which a value may have been seen. docs/tasks.md has the rule
 * file's side.
 *
 * Nothing is worked out when a result arrives. A decision reads the latest results with the rules
 * that are in force, so what was erased, or is no longer declared trusted, vouches for nothing.
 * local_history.h keeps them in memory, and warden/store/session_history.h finds them in Postgres.
 */
#pragma once
#include "common/clock.h"
#include "common/str.h"

#define TASK_MAX_BYTES (16 * KIB)

/* A history has the latest so many that may vouch, and so many that are marked untrusted. Each
 * kind stops at the one that takes it past HISTORY_BYTES. */
enum { HISTORY_VOUCHING = 64, HISTORY_UNTRUSTED = 32 };
#define HISTORY_BYTES (2 * MIB)
#define HISTORY_VOUCHES_MS DAY_MS

/* A request that went ahead. */
struct earlier {
    struct str id, request_id, tool_name;
    int64_t at;
    struct str parameters; /* JSON, as in its action */
    struct str output;     /* JSON, as in its result; or empty */
    bool succeeded, was_approved, is_untrusted;
    bool may_vouch; /* it is of the same session, and recent */
};

struct history {
    struct earlier *items; /* oldest first */
    size_t count;
};

/* What a rule, or a whole set, looks at with `from`. */
enum { SOURCE_TASK = 1, SOURCE_APPROVED = 2, SOURCE_OUTPUT = 4 };

/* What is left for one kind, going from the newest back. */
struct history_room {
    size_t count, bytes_taken;
};

static inline bool history_has_room(const struct history_room *room)
{
    return room->count > 0 && room->bytes_taken < HISTORY_BYTES;
}

static inline bool history_take_room(struct history_room *room, const struct earlier *earlier)
{
    if (!history_has_room(room))
        return false;
    room->count--;
    room->bytes_taken += earlier->parameters.len + earlier->output.len;
    return true;
}
