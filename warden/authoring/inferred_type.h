/* inferred_type - what is known of a parameter from values that it had and from JSON Schemas, and
 * the declaration that follows from it.
 *
 * Trust:   values and schemas are hostile. Depth and the number of fields are capped.
 * Memory:  types live in the arena, and point into the JSON that they learned from.
 * Errors:  only the arena's, and a schema that unfolds without end. What the rule file cannot
 *          declare is left out, and what had to be guessed gets a comment.
 */
#pragma once
#include "common/json.h"

enum inferred_type_kind {
    INFERRED_TYPE_OBJECT = 1 << 0,
    INFERRED_TYPE_LIST = 1 << 1,
    INFERRED_TYPE_STRING = 1 << 2,
    INFERRED_TYPE_NUMBER = 1 << 3, /* with a fraction */
    INFERRED_TYPE_INTEGER = 1 << 4,
    INFERRED_TYPE_BOOLEAN = 1 << 5,
};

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
    unsigned kinds;        /* enum inferred_type_kind: those that were seen or declared */
    unsigned quoted_kinds; /* those that were seen inside strings */
    unsigned readings,
        misfits;    /* enum inferred_type_reading: those of some value, and not of some */
    size_t given;   /* how often it had a value. A schema that requires it counts as once */
    size_t objects; /* how often it was an object, so that a field which had fewer is optional */
    struct inferred_type *items, *fields, *next;
    size_t field_count;

    /* From a schema. */
    struct str description, pattern;
    const struct json *choices, *min, *max, *max_length;
    const char *doubt; /* why the declaration may be wrong */
};

/* Both take the object that all of a tool's parameters form. */
MUST_CHECK bool inferred_type_learn_value(struct arena *arena, struct inferred_type *inferred,
                                          const struct json *parameters, struct error *err);
MUST_CHECK bool inferred_type_learn_schema(struct arena *arena, struct inferred_type *inferred,
                                           const struct json *schema, struct error *err);

/* Finds or adds the field. *out is NULL if no rule file could declare it. */
MUST_CHECK bool inferred_type_field(struct arena *arena, struct inferred_type *object,
                                    struct str name, struct inferred_type **out, struct error *err);
MUST_CHECK bool inferred_type_items(struct arena *arena, struct inferred_type *list,
                                    struct inferred_type **out, struct error *err);

/* The value of a tool's `parameters`, from after the colon to the end of its last line. */
void inferred_type_write(struct buf *out, const struct inferred_type *parameters, int indent);
/* The parameter that is declared as a command, or NULL. */
const struct inferred_type *inferred_type_command(const struct inferred_type *parameters);
