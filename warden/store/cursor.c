#include "warden/store/cursor.h"

#include <stdio.h>

enum { PAGE_ROWS = 100 };

#define PAGE_ARENA_BYTES (256 * MIB)

struct cursor cursor_on(struct txn *txn, const char *name)
{
    const struct cursor cursor = {
        .txn = txn, .name = name, .page_rows = PAGE_ROWS, .outer = txn->arena};
    txn->arena = arena_with_limit(PAGE_ARENA_BYTES);
    return cursor;
}

void cursor_release(struct cursor *cursor)
{
    arena_release(&cursor->txn->arena);
    cursor->txn->arena = cursor->outer;
}

bool cursor_next(struct cursor *cursor, struct error *err)
{
    char statement[64];
    if (cursor->next == cursor->page.count && !cursor->ended) {
        arena_release(&cursor->txn->arena);
        snprintf(statement, sizeof statement, "FETCH %zu FROM %s", cursor->page_rows, cursor->name);
        cursor->failed = !SQL(cursor->txn, &cursor->page, err, statement);
        if (cursor->failed)
            return false;
        cursor->ended = cursor->page.count < cursor->page_rows;
        cursor->next = 0;
    }
    if (cursor->next < cursor->page.count) {
        cursor->row = cursor->next++;
        return true;
    }
    snprintf(statement, sizeof statement, "CLOSE %s", cursor->name);
    cursor->failed = !SQL(cursor->txn, NULL, err, statement);
    return false;
}

struct str cursor_text(const struct cursor *cursor, int column)
{
    return sql_text(&cursor->page, cursor->row, column);
}

int64_t cursor_int(const struct cursor *cursor, int column)
{
    return sql_int(&cursor->page, cursor->row, column);
}
