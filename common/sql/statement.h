/* sql/statement - what SQL text would do, as far as its tree tells. The warden judges by this, and
 * the executor works it out again.
 *
 * It falls into *parts*: one for each statement in the text, and one for each write within one.
 * Names are as the server will see them, folded or unquoted, but not looked up.
 *
 * Memory:  everything lives in the arena, and nothing points into the tree.
 * Errors:  as in sql/parse.h.
 */
#pragma once
#include "common/sql/parse.h"

#define SQL_READ_KINDS "select explain show"
#define SQL_WRITE_KINDS "insert update delete merge"
#define SQL_OPAQUE_KINDS "do call execute"
#define SQL_KINDS                                                                               \
    SQL_READ_KINDS " " SQL_WRITE_KINDS " create alter drop truncate copy role set transaction " \
                   "lock maintenance " SQL_OPAQUE_KINDS " other"

struct sql_name {
    struct str schema, name; /* the first may be empty */
};

struct sql_names {
    struct sql_name *items;
    size_t count;
};

struct sql_part {
    struct str kind; /* one of SQL_KINDS */
    struct sql_names writes;
    bool lacks_where; /* an update or a delete whose condition, if any, names no column */
};

enum sql_access {
    SQL_READ,
    SQL_WRITE, /* of rows alone, so it can be tried */
    SQL_OTHER,
};

struct sql_statement {
    size_t count; /* of statements: at least one */
    enum sql_access access;
    struct sql_part *parts;
    size_t part_count;
    struct sql_names reads, calls;
    struct sql_names fields; /* after a dot, where `x.f` is a column or else the call `f(x)` */
    struct sql_names operators, types;
    int64_t value_count; /* the highest n of a $n */
};

/* `tree` is from sql_parse(). */
MUST_CHECK bool sql_statement_of(struct arena *arena, const struct json *tree,
                                 struct sql_statement *out, struct error *err);
/* Parses the text, and keeps no tree. */
MUST_CHECK bool sql_statement_read(struct arena *arena, struct str text, struct sql_statement *out,
                                   struct error *err);
/* "read", "write" or "other", as in an action. */
const char *sql_access_name(enum sql_access access);
