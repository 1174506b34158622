/* generalize_internal - the inside of a generalization, for generalize.c and generalize_write.c. */
#pragma once
#include "warden/authoring/generalize.h"

enum { GENERALIZATION_ENTRIES_MAX = 64 };

enum constraint_form {
    BOUND_OPEN,
    BOUND_RANGE,
    BOUND_LIST,
    BOUND_OBJECT,
    /* These have entries. */
    BOUND_VALUES,
    BOUND_FOLDERS,
    BOUND_SITE,
    BOUND_DOMAINS,
};

struct constraint_entry {
    const struct value *value;
    struct str text;
    bool has_session; /* `text`, ${session} and `rest` make up the folder */
    struct str rest;
};

/* What is asked of one parameter, field or item. Those inside it follow it in the generalization's
 * array. */
struct constraint {
    const struct parameter *declared;
    enum constraint_form form;
    struct samples samples; /* all the values that it had */
    size_t size;            /* itself and those inside it */
    bool is_axis;
    enum { SEEN_NEVER, SEEN_ABSENT, SEEN_PRESENT } seen;
    const struct value *least, *most; /* numbers by size, lists by length */
    struct constraint_entry *entries;
    size_t entry_count;
};

struct generalization {
    struct constraint *constraints, *saved;
    size_t count;
    bool is_empty;
};

#define BOUND_EACH_INNER(inner, outer)                                             \
    for (__typeof__(outer) inner = (outer) + 1; (inner) < (outer) + (outer)->size; \
         (inner) += (inner)->size)
