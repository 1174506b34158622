/* hull_parts - the inside of a hull, for hull.c and hull_write.c. */
#pragma once
#include "warden/history/hull.h"

enum { HULL_ENTRIES_MAX = 64 };

enum bound_form {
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

struct bound_entry {
    const struct value *value;
    struct str text;
    bool has_session; /* `text`, ${session} and `rest` make up the folder */
    struct str rest;
};

/* What is asked of one parameter, field or item. Those inside it follow it in the hull's array. */
struct bound {
    const struct parameter *declared;
    enum bound_form form;
    struct samples samples; /* all the values that it had */
    size_t size;            /* itself and those inside it */
    bool is_axis;
    enum { SEEN_NEVER, SEEN_ABSENT, SEEN_PRESENT } seen;
    const struct value *least, *most; /* numbers by size, lists by length */
    struct bound_entry *entries;
    size_t entry_count;
};

struct hull {
    struct bound *bounds, *saved;
    size_t count;
    bool is_empty;
};

#define BOUND_EACH_INNER(inner, outer)                                             \
    for (__typeof__(outer) inner = (outer) + 1; (inner) < (outer) + (outer)->size; \
         (inner) += (inner)->size)
