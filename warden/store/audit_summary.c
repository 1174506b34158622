#include "warden/store/audit_summary.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/sql.h"

static bool find_next(struct store *store, int64_t *book, bool *is_full, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct rows rows = {0};
    if (!txn_begin_snapshot(store, &txn, err) ||
        !SQL_OFTEN(&txn, &rows, err,
                   "SELECT greatest((SELECT max(book) + 1 FROM audit_books),"
                   " min(id) / " SQL_BOOK_EVENTS "), max(id) FROM audit_events"))
        return false;
    *book = sql_int(&rows, 0, 0);
    *is_full = sql_int(&rows, 0, 1) / BOOK_EVENTS > *book;
    return true;
}

#define IN_BOOK SQL_IN_BOOK("$1::bigint")
#define PAGE_BIT "1::bigint << (id % " SQL_BOOK_EVENTS " / " SQL_PAGE_EVENTS ")::int"

/* Of two wardens, the second waits for the first's row and then adds nothing. */
static bool write_book(struct txn *txn, int64_t book, struct error *err)
{
    return SQL(txn, NULL, err,
               "WITH events AS ("
               "  SELECT at, hashtext(nullif(session, '')) AS session, kind, agent, actor, tool,"
               "   status, rule, approvers, " PAGE_BIT " AS page FROM audit_events WHERE " IN_BOOK
               "),"
               " sums AS ("
               "  SELECT bit_or(page) AS pages, count(*), min(at), max(at), kind, agent, actor,"
               "   tool, status, rule, approvers FROM events GROUP BY 5, 6, 7, 8, 9, 10, 11),"
               " sessions AS ("
               "  SELECT coalesce(array_agg(session), '{}') AS hashes,"
               "   coalesce(array_agg(pages), '{}') AS pages"
               "  FROM (SELECT session, bit_or(page) AS pages FROM events"
               "   WHERE session IS NOT NULL GROUP BY 1) AS each),"
               " made AS ("
               "  INSERT INTO audit_books SELECT $1, coalesce(min(min), 'infinity'),"
               "   coalesce(max(max), '-infinity'), (SELECT hashes FROM sessions),"
               "   (SELECT pages FROM sessions) FROM sums"
               "  ON CONFLICT DO NOTHING RETURNING book)"
               " INSERT INTO audit_sums"
               " SELECT book, pages, count, kind, agent, actor, tool, status, rule, approvers"
               " FROM made, sums",
               SQL_INT(book));
}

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
                      write_book(&txn, book, err) && txn_commit(&txn, err));
}
