/* sql/parse - SQL as PostgreSQL's own parser reads it (libpg_query), as a tree of JSON.
 *
 * A node is {"Kind": {members}}, or only its members where just one kind can stand. Members that
 * are zero, false or empty are left out. Strings are read as with standard_conforming_strings on,
 * and as UTF-8, so a server has to be set to both before it gets the same text.
 *
 * Trust:   the text is hostile. Its length and its nesting are capped.
 * Memory:  the tree lives in the arena, which should have SQL_TREE_BYTES to spare.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 * Threads: any. The first call starts the one thread that parses.
 */
#pragma once
#include "common/json.h"

#define SQL_MAX_BYTES (128 * KIB)
#define SQL_TREE_BYTES (96 * MIB)
enum { SQL_TREE_DEPTH = 1000 }; /* an operator takes two of these levels */

/* *out is the list of statements, each as {"stmt": node}. NULL if there is none. */
MUST_CHECK bool sql_parse(struct arena *arena, struct str text, const struct json **out,
                          struct error *err);

/* The text of a node {"String": ...}; the zeroed str for any other, and for NULL. */
struct str sql_string(const struct json *node);
/* The item that is so many places before a list's last, or NULL. */
const struct json *sql_from_end(const struct json *list, size_t places);

/* Adds a text as it stands in the value of an array: in quotes. */
void sql_add_array_item(struct buf *out, struct str text);
