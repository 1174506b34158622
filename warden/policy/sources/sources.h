/* sources - where a value was first seen: in the task, in a trusted field, in an approved action or
 * in untrusted output. Rules (from.h) and approvers (origin.h) both ask here.
 *
 * Trust:   the history is hostile, but for what the rules declare as trusted.
 * Memory:  the history is read once, into memory that sources_search_end() frees. Values that were
 *          asked about live in the arena.
 * Errors:  ERR_INVALID if there is too much to search.
 */
#pragma once
#include "warden/policy/sources/history.h"
#include "warden/policy/sources/mention.h"

struct rules;

/* Set the first five. For the task alone, and with no `asked`, `task` will do. */
struct sources_search {
    struct arena *arena;
    const struct rules *rules; /* may be NULL if the history is empty */
    const struct scope *scope;
    struct str task;
    struct history history;

    struct arena scratch;
    struct sources_reading *reading;
    int64_t spent;
    /* The first few values that `from` was asked about, and the answers. */
    struct sighting *asked;
    size_t asked_count;
};

struct sighting {
    struct sought value;
    struct str source;             /* "task", "approved", a trusted one, "untrusted"; or empty */
    const struct earlier *earlier; /* NULL for the task */
    struct str field;              /* of its output or its parameters; or empty */
};

enum { SIGHTINGS_MAX = 16 };

void sources_search_end(struct sources_search *search);

/* The first of these sources that vouches for it. With no names, any will do. */
MUST_CHECK bool sources_vouch(struct sources_search *search, const struct sought *value,
                              struct str_list names, struct sighting *out, struct error *err);
/* The same for any source or, failing that, the first untrusted output that has it. That does not
 * count if the agent had itself sent the value to a tool with that mark by then. */
MUST_CHECK bool sources_first_seen(struct sources_search *search, const struct sought *value,
                                   struct sighting *out, struct error *err);
