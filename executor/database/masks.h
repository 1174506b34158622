/* masks - which columns of a database a tool's `mask_columns` mean.
 *
 * A mask also covers the same column of the table's partitions, parents and children, and the
 * generated columns that are computed from it.
 *
 * Memory:  everything lives in the arena.
 * Errors:  as in connection.h. A name that means no column is one: it would mask nothing.
 */
#pragma once
#include "executor/database/column_flow.h"
#include "executor/database/connection.h"

struct masks {
    struct db_connection *db;
    struct arena *arena;
    struct mask {
        struct str table; /* its OID */
        struct str column;
    } * items;
    size_t count;
};

/* `names` may be NULL. */
MUST_CHECK bool masks_load(struct db_connection *db, struct arena *arena, const struct json *names,
                           struct masks *out, struct error *err);
/* An empty `column` stands for any. */
bool masks_cover(const struct masks *masks, struct str table, struct str column);
/* For column_flow_follow(), with the masks as its context. */
MUST_CHECK table_lookup masks_look_up;
