/* shape - what is known of a parameter from values that it had and from JSON Schemas, and the
 * declaration that follows from it.
 *
 * Trust:   values and schemas are hostile. Depth and the number of fields are capped.
 * Memory:  shapes live in the arena, and point into the JSON that they learned from.
 * Errors:  only the arena's, and a schema that unfolds without end. What the rule file cannot
 *          declare is left out, and what had to be guessed gets a comment.
 */
#pragma once
#include "common/json.h"

enum shape_kind {
    SHAPE_OBJECT = 1 << 0,
    SHAPE_LIST = 1 << 1,
    SHAPE_STRING = 1 << 2,
    SHAPE_NUMBER = 1 << 3, /* with a fraction */
    SHAPE_INTEGER = 1 << 4,
    SHAPE_BOOLEAN = 1 << 5,
};

/* What a value can also be read as. */
enum shape_reading {
    READS_AS_COMMAND = 1 << 0,
    READS_AS_URL = 1 << 1,
    READS_AS_EMAIL = 1 << 2,
    READS_AS_PATH = 1 << 3,
    READS_AS_OTHER_KIND = 1 << 4, /* a string that a repair makes a number, a list or the like */
};

/* The zeroed one knows nothing. */
struct shape {
    struct str name;
    unsigned kinds;             /* enum shape_kind: those that were seen or declared */
    unsigned quoted_kinds;      /* those that were seen inside strings */
    unsigned readings, misfits; /* enum shape_reading: those of some value, and not of some */
    size_t given;   /* how often it had a value. A schema that requires it counts as once */
    size_t objects; /* how often it was an object, so that a field which had fewer is optional */
    struct shape *items, *fields, *next;
    size_t field_count;

    /* From a schema. */
    struct str description, pattern;
    const struct json *choices, *min, *max, *max_length;
    const char *doubt; /* why the declaration may be wrong */
};

/* Both take the object that all of a tool's parameters form. */
MUST_CHECK bool shape_learn_value(struct arena *arena, struct shape *shape,
                                  const struct json *parameters, struct error *err);
MUST_CHECK bool shape_learn_schema(struct arena *arena, struct shape *shape,
                                   const struct json *schema, struct error *err);

/* Finds or adds the field. *out is NULL if no rule file could declare it. */
MUST_CHECK bool shape_field(struct arena *arena, struct shape *object, struct str name,
                            struct shape **out, struct error *err);
MUST_CHECK bool shape_items(struct arena *arena, struct shape *list, struct shape **out,
                            struct error *err);

/* The value of a tool's `parameters`, from after the colon to the end of its last line. */
void shape_write(struct buf *out, const struct shape *parameters, int indent);
/* The parameter that is declared as a command, or NULL. */
const struct shape *shape_command(const struct shape *parameters);
