#include "warden/store/audit_summary.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/sql.h"

static bool find_next(struct store *store, int64_t *book, bool *is_full, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct rows rows = {0};
    if (!txn_begin_snapshot(store, &txn, err) ||
        !SQL_OFTEN(&txn, &rows, err,
                   "SELECT greatest((SELECT max(book) + 1 FROM audit_books)," SQL_OLDEST_EVENT
                   " / " SQL_BOOK_EVENTS "), " SQL_NEWEST_EVENT))
        return false;
    *book = sql_int(&rows, 0, 0);
    *is_full = sql_int(&rows, 0, 1) / BOOK_EVENTS > *book;
    return true;
}

/* Not through the view audit_events, which takes twice as long. */
#define ITS_BLOCKS \
    "(SELECT first AS block, * FROM audit_blocks) AS blocks WHERE " SQL_IN_BOOK("$1::bigint")
#define EACH(column) "unnest(trim_array(string_to_array(" column ", chr(30)), 1))"
#define PAGE_BIT "1::bigint << (block % " SQL_BOOK_EVENTS " / " SQL_PAGE_EVENTS ")::int"

// clang-format off
/* Of two wardens, the second waits for the first's row and then adds nothing. */
static const char write_book[] =
    "WITH sums AS ("
    "  SELECT bit_or(page) AS pages, count(*), min(at), max(at), label FROM ("
    "   SELECT at, " PAGE_BIT " AS page, " EACH("labels") " AS label FROM " ITS_BLOCKS ") AS events"
    "  GROUP BY label),"
    " sessions AS ("
    "  SELECT coalesce(array_agg(session), '{}') AS hashes, coalesce(array_agg(pages), '{}') AS pages"
    "  FROM (SELECT hashtext(session) AS session, bit_or(page) AS pages FROM ("
    "   SELECT " PAGE_BIT " AS page, " EACH("sessions") " AS session FROM " ITS_BLOCKS ") AS events"
    "   WHERE session <> '' GROUP BY 1) AS each),"
    " made AS ("
    "  INSERT INTO audit_books"
    "  SELECT $1, coalesce(min(min), 'infinity'), coalesce(max(max), '-infinity'),"
    "   (SELECT hashes FROM sessions), (SELECT pages FROM sessions) FROM sums"
    "  ON CONFLICT DO NOTHING RETURNING book)"
    " INSERT INTO audit_sums"
    " SELECT book, pages, count, l[1], l[2], l[3], l[4], l[5], l[6], l[7]"
    " FROM made, sums, string_to_array(label || repeat(chr(31), 6), chr(31)) AS l";
// clang-format on

bool audit_summary_write_next(struct store *store, bool *more, struct error *err)
{
    int64_t book = 0, watermark = 0;
    if (!find_next(store, &book, more, err) ||
        (*more && !audit_watermark_find(store, 0, &watermark, err)))
        return false;
    *more = *more && watermark / BOOK_EVENTS > book;
    CLEANUP(txn_end) struct txn txn = {0};
    return !*more || (txn_begin(store, &txn, err) &&
                      sql_script(&txn, NULL, err, "SET LOCAL work_mem = '32MB'") &&
                      SQL(&txn, NULL, err, write_book, SQL_INT(book)) && txn_commit(&txn, err));
}
