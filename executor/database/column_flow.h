/* column_flow - which columns of a statement's result come from masked ones.
 *
 * A masked column may be selected and computed from, and whatever comes of it is masked. Nothing
 * else may depend on it: not which rows there are, nor their order, nor what is written, since one
 * join with guesses would spell it out. A view may do those things, as its owner wrote it.
 * The places that name a masked value are noted for null_masked(), and the columns that are
 * written for guesses_check().
 *
 * Names are resolved more widely than the server does it, so a doubt masks or refuses.
 *
 * Trust:   the tree is hostile. The work is capped.
 * Memory:  everything lives in the arena, and points into the tree.
 * Errors:  ERR_INVALID, with a sentence for the agent.
 */
#pragma once
#include "common/sql/statement.h"

struct column {
    struct str name; /* zeroed if it is not known */
    bool is_masked;
    bool is_many; /* it stands for any number of columns */
};

struct columns {
    struct column *items;
    size_t count;
};

/* No columns, if there is no such table. *view is its query, or else empty. */
typedef bool table_lookup(void *context, struct sql_name table, struct columns *out,
                          struct str *view, struct error *err);

/* A name in the statement's text, such as `c.email`, which has two parts. */
struct reference {
    size_t at, parts;
};

struct column_writes {
    struct column_write {
        struct sql_name table;
        struct str column; /* empty for all */
        struct str verb;   /* insert, update or delete */
    } * items;
    size_t count;
};

struct column_flow {
    struct arena *arena;
    table_lookup *look_up;
    void *context;
    struct str_list set_functions; /* the names of those that return several rows */

    struct columns result;
    struct reference *references; /* to masked values, but for stars that stand for columns */
    size_t reference_count;
    struct column_writes writes; /* added to those that it has */
    bool may_be_quoted;          /* by an error: a view or a UNION works on the real values */
};

/* Set the first four. `tree` has one read or write, from sql_parse(). */
MUST_CHECK bool column_flow_follow(struct column_flow *flow, const struct json *tree,
                                   struct error *err);
/* For a result that has turned out to have `count` columns. */
bool columns_mask(struct columns columns, size_t count, size_t index);
