/* rows - a query's rows as JSON: masked, filtered, and cut to their limits.
 *
 * Numbers keep their digits. Booleans, NULL and JSON are themselves, and all else is the server's
 * text. A value that the filter has changed is a string.
 *
 * Errors:  as in connection.h.
 */
#pragma once
#include "executor/database/column_flow.h"
#include "executor/database/connection.h"
#include "executor/filter/filter.h"

struct db_rows {
    struct filter *filter;
    struct columns masked;
    size_t max_rows, max_bytes;
    size_t max_value; /* not 0: a longer value is cut, and JSON stays text */
    bool may_abandon; /* at a limit: the connection, and so the transaction */

    struct buf columns, rows; /* lists */
    size_t count;             /* of those in `rows` */
    int64_t affected;         /* that a write reports; else -1 */
    enum { ROWS_WHOLE, ROWS_TOO_MANY, ROWS_TOO_LARGE } cut;
    unsigned altered; /* `enum altered` */
    uint64_t masked_values;
};

/* Set the first six, and declare it with CLEANUP(db_rows_release). It can be used again. */
MUST_CHECK bool db_rows_fetch(struct db_connection *db, const char *sql, const char *const *values,
                              size_t count, struct db_rows *rows, struct error *err);
void db_rows_release(struct db_rows *rows);
/* The bytes of `columns` or `rows`, once they are fetched. */
struct str db_rows_text(const struct buf *list);
