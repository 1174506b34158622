/* declaration - put a tool's declarations together, and write them as YAML.
 *
 * Trust:   names, values and notes are hostile, and stay text.
 * Memory:  all lives in the arena. A part that was added to another is not changed again.
 * Errors:  building cannot fail on the spot. declaration_finish() tells if memory ran out.
 */
#pragma once
#include "common/json.h"
#include "warden/policy/names.h"

/* The kinds of value that a declaration may take. A `number` takes two. */
enum {
    TAKES_OBJECT = 1 << 0,
    TAKES_LIST = 1 << 1,
    TAKES_STRING = 1 << 2,
    TAKES_FRACTION = 1 << 3,
    TAKES_INTEGER = 1 << 4,
    TAKES_BOOLEAN = 1 << 5,
    TAKES_NULL = 1 << 6,
    TAKES_NUMBER = TAKES_FRACTION | TAKES_INTEGER,
    TAKES_ALL = (1 << 7) - 1,
};

/* A longer name of a field does not get into a draft. */
enum { DECLARATION_NAME_MAX_BYTES = 128 };

/* A declaration, or a list or a map of them. */
struct declaration {
    struct json json, *last;
    size_t height, size; /* of the tree */
    unsigned kinds;
    bool optional; /* these two are written once it is added to another */
    struct str description;
};

/* One tool's. Set the first two. */
struct declaration_draft {
    struct arena *arena;
    struct error *err;
    bool failed;
    struct declaration parameters, all_parameters, types; /* maps */
    struct names notes;                                   /* what a person has to check */
};

struct declaration declaration_of(struct declaration_draft *draft, const char *type,
                                  unsigned kinds);
struct declaration declaration_any(struct declaration_draft *draft);
struct declaration declaration_ref(struct declaration_draft *draft, struct str name);
/* Of a list of them, which is not empty. */
struct declaration declaration_union(struct declaration_draft *draft, struct declaration list,
                                     bool is_exclusive);
#define DECLARATION_LIST ((struct declaration){.json.type = JSON_ARRAY})
#define DECLARATION_MAP ((struct declaration){.json.type = JSON_OBJECT})

/* `key` is zeroed for a list's item. */
void declaration_add(struct declaration_draft *draft, struct declaration *to, struct str key,
                     struct declaration part);
/* Adds each member of the map `more`. */
void declaration_append(struct declaration_draft *draft, struct declaration *to,
                        struct declaration more);
void declaration_add_value(struct declaration_draft *draft, struct declaration *to, struct str key,
                           const struct json *value);
void declaration_add_text(struct declaration_draft *draft, struct declaration *to, struct str key,
                          struct str text);
void declaration_note(struct declaration_draft *draft, const char *format, ...) PRINTF(2, 3);

unsigned declaration_kind_of(const struct json *value); /* TAKES_... */
/* The name of the type that takes the first of `kinds`, and which kinds that type takes. */
const char *declaration_type_of(unsigned kinds, unsigned *taken);

/* Writes the tool's `parameters` and what goes with them, as keys of a tool in a rule file. What
 * does not load is replaced by a tool that takes anything, with a note. */
MUST_CHECK bool declaration_finish(struct declaration_draft *draft, struct buf *out);
