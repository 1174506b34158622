/* definition - the names in the text that defines a view, a function or a type.
 *
 * A function's body may be PL/pgSQL, which no parser reads without the server's catalogue. So this
 * goes by words, and finds more names than are meant, but never fewer.
 *
 * Memory:  names live in the arena.
 */
#pragma once
#include "common/arena.h"

struct name_list {
    struct str *items;
    size_t count;
};

struct mentions {
    struct name_list words;     /* each may be a table, a type or a schema */
    struct name_list functions; /* words before a bracket, and in a body those after a dot */
    struct name_list operators;
};

MUST_CHECK bool name_list_add(struct arena *arena, struct name_list *list, struct str name,
                              struct error *err);
/* Of the `a.b.c` or `a.*` that the text starts with. 0 if one of its parts is written with U&. */
size_t definition_name_length(struct str text, size_t parts);
/* Adds to *out. In a function's body `x.f` may be a call, which the server itself never writes so.
 * *opaque is empty, or else names a command whose work cannot be told from the text,
 * or that a read-only transaction does not stop. */
MUST_CHECK bool definition_scan(struct arena *arena, struct str text, bool is_body,
                                struct mentions *out, struct str *opaque, struct error *err);
