#include "warden/store/stored_event.h"
#include "warden/store/audit_block.h"
#include "warden/store/cursor.h"

#define DECLARE_BLOCKS "DECLARE found NO SCROLL CURSOR FOR " SELECT_BLOCKS

enum { PAGE_BLOCKS = 25 };

/* Which events of the cursor's blocks are visited. */
struct walk {
    int64_t from, through;
    struct event_numbers *only; /* those still to come, or NULL for all */
    bool newest_first;
    const bool *enough;
    stored_event_visitor *visit;
    void *context;
};

static bool is_over(const struct walk *walk)
{
    return walk->enough && *walk->enough;
}

static bool takes(const struct walk *walk, int64_t number)
{
    struct event_numbers *only = walk->only;
    if (!only)
        return number >= walk->from && number <= walk->through;
    while (only->count && (walk->newest_first ? *only->items > number : *only->items < number))
        *only = (struct event_numbers){only->items + 1, only->count - 1};
    return only->count && *only->items == number;
}

static bool walk_blocks(struct txn *txn, const struct walk *walk, struct error *err)
{
    CLEANUP(buf_release) struct buf room = buf_with_limit(BULK_BYTES);
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "found");
    cursor.page_rows = PAGE_BLOCKS;
    struct block_reader block;
    while (cursor_next(&cursor, err)) {
        block_reader_split(&block, &cursor.page, cursor.row);
        for (size_t n = 0; n < block.count && !is_over(walk); n++) {
            const size_t i = walk->newest_first ? block.count - 1 - n : n;
            struct stored_event event;
            if (takes(walk, block.events[i].number) &&
                !(block_reader_get(&block, i, &room, &event, err) &&
                  walk->visit(&event, walk->context, err)))
                return false;
        }
        if (is_over(walk))
            return SQL(txn, NULL, err, "CLOSE found");
    }
    return !cursor.failed;
}

bool stored_event_each_in(struct txn *txn, int64_t from, int64_t through, const bool *enough,
                          stored_event_visitor *visit, void *context, struct error *err)
{
    const struct walk walk = {from, through, .enough = enough, .visit = visit, .context = context};
    return SQL(txn, NULL, err,
               DECLARE_BLOCKS
               " WHERE first >= coalesce(" SQL_BLOCK_OF("$1") ", $1)"
                                                              " AND first <= $2 ORDER BY first",
               SQL_INT(from), SQL_INT(through)) &&
           walk_blocks(txn, &walk, err);
}

bool stored_event_each(struct txn *txn, struct event_numbers numbers, stored_event_visitor *visit,
                       void *context, struct error *err)
{
    if (numbers.count == 0)
        return true;
    const struct walk walk = {.only = &numbers,
                              .newest_first = numbers.items[0] > numbers.items[numbers.count - 1],
                              .visit = visit,
                              .context = context};
#define THEIR_BLOCKS(order)                                          \
    DECLARE_BLOCKS " WHERE first = ANY (ARRAY(SELECT " SQL_BLOCK_OF( \
        "n") " FROM unnest(string_to_array($1, ',')::bigint[]) AS n)) ORDER BY first " order
    struct str joined = {0};
    return sql_join_numbers(txn, numbers.items, numbers.count, &joined, err) &&
           SQL(txn, NULL, err, walk.newest_first ? THEIR_BLOCKS("DESC") : THEIR_BLOCKS(""),
               joined) &&
           walk_blocks(txn, &walk, err);
}
