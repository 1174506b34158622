/* touched - the rows that a statement has just changed, with its cascades and triggers.
 *
 * It takes two connections on one snapshot: the *writer*, which has run the statement, and the
 * *witness*, which still sees things as they were. A row's version is *old* if only the witness
 * sees it, and *new* if only the writer does. The server's counters say which tables to look in,
 * and how many versions there can be at most. The search widens until it has that many, or has seen
 * all of the table.
 *
 * A large table is first searched where the statement has read. The server notes those pages, as
 * predicate locks, if the writer is SERIALIZABLE, and keeps the notes of rows that are then changed
 * only inside a savepoint. All this needs no right but SELECT.
 *
 * Memory:  everything lives in the arena.
 * Errors:  as in connection.h.
 */
#pragma once
#include "executor/database/connection.h"

enum { TOUCHED_MAX_ROWS = 500000 };

/* For a table that is called `t`, with a version_set's `ids` and `places` as $1 and $2. */
#define TOUCHED_ID "(t.tableoid::text || t.ctid::text)"
#define TOUCHED_CONDITION "t.ctid = ANY($2::tid[]) AND " TOUCHED_ID " = ANY($1::text[])"

struct version_set {
    const char *ids, *places; /* arrays */
    int64_t count;
};

struct touched_column {
    struct str name, quoted, type, number;
    bool is_coarse_time; /* it keeps less of a time than the clock gives */
};

/* A partitioned table stands for all its partitions. */
struct touched_table {
    struct str oid, schema, name;
    struct str source;              /* for a FROM */
    struct touched_column *columns; /* those of its primary key come first */
    size_t column_count, key_count;
    int64_t inserted, updated, deleted;
    struct version_set old, new;
};

struct touched {
    struct arena *arena;
    struct db_connection *writer, *witness;
    const PGresult *before;
    struct touched_table *tables; /* in the order of their names */
    size_t count;
};

/* Set the first three. The statement runs between these two. */
MUST_CHECK bool touched_begin(struct touched *touched, struct error *err);
MUST_CHECK bool touched_find(struct touched *touched, struct error *err);

/* Adds the first so many columns, as in "t.id, t.name". */
void touched_add_columns(struct buf *out, const struct touched_table *table, size_t count);
/* Runs a query that ends in "FROM the table t WHERE it is of the set", and then in `rest`. */
MUST_CHECK bool touched_query(struct db_connection *db, const struct touched_table *table,
                              const struct version_set *set, const struct buf *start,
                              const char *rest, PGresult **out, struct error *err);
