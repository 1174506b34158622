/* inferred_type - what is known of a parameter from values that it had, and the declaration that
 * follows from it.
 *
 * Trust:   values are hostile. Depth and the number of fields are capped.
 * Memory:  types live in the arena, and point into the JSON that they learned from.
 * Errors:  only the arena's.
 */
#pragma once
#include "warden/authoring/declaration.h"

/* What a value can also be read as. */
enum inferred_type_reading {
    READS_AS_COMMAND = 1 << 0,
    READS_AS_URL = 1 << 1,
    READS_AS_EMAIL = 1 << 2,
    READS_AS_PATH = 1 << 3,
    READS_AS_OTHER_KIND = 1 << 4, /* a string that a repair makes a number, a list or the like */
};

/* The zeroed one knows nothing. */
struct inferred_type {
    struct str name;
    unsigned kinds;        /* TAKES_...: those that were seen */
    unsigned quoted_kinds; /* those that were seen inside strings */
    unsigned readings,
        misfits;    /* enum inferred_type_reading: those of some value, and not of some */
    size_t given;   /* how often it had a value */
    size_t objects; /* how often it was an object, so that a field which had fewer is optional */
    struct inferred_type *items, *fields, *next;
    size_t field_count;
    bool is_open; /* it had fields that are not kept */
};

/* Takes the object that all of a tool's parameters form. */
MUST_CHECK bool inferred_type_learn_value(struct arena *arena, struct inferred_type *inferred,
                                          const struct json *parameters, struct error *err);

void inferred_type_declare(struct declaration_draft *draft, const struct inferred_type *parameters);
/* The parameter that is declared as a command, or NULL. */
const struct inferred_type *inferred_type_command(const struct inferred_type *parameters);
