#include "warden/policy/names.h"

#include <stdlib.h>

bool names_add(struct arena *arena, struct names *names, struct str name, struct error *err)
{
    struct str *added = ARENA_PUSH(arena, names->items, names->count, err);
    if (added)
        *added = name;
    return added != NULL;
}

bool names_add_once(struct arena *arena, struct names *names, struct str name, struct error *err)
{
    return str_list_has(names_list(*names), name) || names_add(arena, names, name, err);
}

static int by_name(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

void names_sort(void *items, size_t count, size_t size)
{
    if (count > 0)
        qsort(items, count, size, by_name);
}

void *names_find(struct str name, const void *items, size_t count, size_t size)
{
    return count > 0 ? bsearch(&name, items, count, size, by_name) : NULL;
}
