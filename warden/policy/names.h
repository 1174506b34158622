/* names - a list of names that grows, and arrays that are kept in the order of their names.
 *
 * Memory:  the list lives in the arena, and borrows its names. The zeroed one is empty.
 */
#pragma once
#include "common/arena.h"

struct names {
    struct str *items;
    size_t count;
};

static inline struct str_list names_list(struct names names)
{
    return (struct str_list){names.items, names.count};
}

MUST_CHECK bool names_add(struct arena *arena, struct names *names, struct str name,
                          struct error *err);
/* The same, unless it is there. */
MUST_CHECK bool names_add_once(struct arena *arena, struct names *names, struct str name,
                               struct error *err);

/* For items of `size` bytes that start with a struct str. Finding gives NULL if there is none. */
void names_sort(void *items, size_t count, size_t size);
void *names_find(struct str name, const void *items, size_t count, size_t size);
