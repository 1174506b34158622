/* bulk_copy - insert rows that were gathered in a buffer, in the binary format of COPY.
 *
 * Errors:  as with SQL_OFTEN(), a failure may be reported by a later statement or by the commit.
 */
#pragma once
#include "warden/store/store.h"

#define BULK_BYTES (128 * MIB)

void bulk_row(struct buf *rows, int columns);
void bulk_text(struct buf *rows, struct str text); /* or bytea */
void bulk_null(struct buf *rows);
void bulk_int(struct buf *rows, int64_t number);
void bulk_bool(struct buf *rows, bool truth);
void bulk_time(struct buf *rows, int64_t ms);

/* `target` is a literal: "table (column, column)". */
MUST_CHECK bool bulk_insert(struct txn *txn, const char *target, const struct buf *rows,
                            struct error *err);

/* Takes the first row off, and returns its number of columns; 0 if there is no whole one. NULL
 * becomes the zeroed str. */
size_t bulk_take_row(struct str *rows, struct str *columns, size_t room);
