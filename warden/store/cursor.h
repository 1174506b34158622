/* cursor - read any number of rows in constant memory. For warden/store/ alone.
 *
 *     CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "declared_before");
 *     while (cursor_next(&cursor, err))
 *         ...
 *     return !cursor.failed;
 *
 * Memory:  while a page is open it stands in for the transaction's arena, so that each page's
 *          memory goes with it.
 */
#pragma once
#include "warden/store/sql.h"

struct cursor {
    struct txn *txn;
    const char *name;
    size_t page_rows; /* may be set before the first row is read */
    struct arena outer;
    struct rows page;
    size_t next, row;
    bool ended, failed;
};

struct cursor cursor_on(struct txn *txn, const char *name);
void cursor_release(struct cursor *cursor);
/* Moves to page[row]. False at the end, which closes the cursor, and when `failed`. */
MUST_CHECK bool cursor_next(struct cursor *cursor, struct error *err);
struct str cursor_text(const struct cursor *cursor, int column);
int64_t cursor_int(const struct cursor *cursor, int column);
