/* kept - the parts of a job's output that its report has no room for. A warden keeps them for the
 * agent to read (docs/api.md), and the report's member `kept` says what became of each.
 *
 * Trust:   what is handed in has passed the filter, as a whole.
 * Errors:  none. A part that could not be kept is named with its `problem`.
 */
#pragma once
#include "common/json.h"
#include "common/kept_limits.h"

/* The way to a warden. Its error is a sentence for the agent. */
struct keeper {
    bool (*keep)(void *context, struct str name, struct str bytes, int64_t *until,
                 struct error *err);
    void *context;
};

struct kept {
    const struct keeper *keeper; /* NULL if there is no warden */
    struct buf members;
    size_t total; /* bytes */
};

struct kept_part {
    struct str name, bytes;
    size_t offset;   /* of the first byte that the report lacks */
    bool is_binary;  /* else it is UTF-8 */
    bool is_partial; /* its end is missing. Set for one that is longer than KEPT_PART_BYTES too */
};

/* The most that one part adds to the report, beside its name. */
#define KEPT_MEMBER_BYTES ((size_t)512)

/* `keeper` may be NULL. It ends with the arena. */
MUST_CHECK bool kept_new(struct arena *arena, const struct keeper *keeper, struct kept **out,
                         struct error *err);
void kept_add(struct kept *kept, struct kept_part part);
/* Nothing, unless a part was added. */
void kept_put(const struct kept *kept, struct buf *out);
