/* audit_summary - summaries that let a search pass over most of the trail, and cost its writers
 * nothing.
 *
 * A *book* is a stretch of events: book B has those with the numbers from B * BOOK_EVENTS, in 64
 * pages. Once it is settled it gets a row in audit_books, with its times and the pages of each
 * session, and a row in audit_sums for each combination of the other columns that occurs, with its
 * count and pages. A set of pages is a bigint with a bit for each. A book without a row is read
 * from its events.
 *
 * Trust:   no hash covers a summary.
 */
#pragma once
#include "warden/store/store.h"

enum { BOOK_PAGES = 64, PAGE_EVENTS = 512, BOOK_EVENTS = BOOK_PAGES * PAGE_EVENTS };

/* For statements. */
#define SQL_BOOK_EVENTS "32768"
#define SQL_PAGE_EVENTS "512"
#define SQL_IN_BOOK(book) \
    "block >= " book " * " SQL_BOOK_EVENTS " AND block < (" book " + 1) * " SQL_BOOK_EVENTS
#define SQL_OLDEST_EVENT "(SELECT min(first) FROM audit_blocks)"
#define SQL_NEWEST_EVENT "(SELECT last FROM audit_blocks ORDER BY first DESC LIMIT 1)"
#define SQL_ALL_BOOKS                                                               \
    "generate_series(" SQL_OLDEST_EVENT " / " SQL_BOOK_EVENTS ", " SQL_NEWEST_EVENT \
    " / " SQL_BOOK_EVENTS ")"

/* Sums up the next book, if it is complete; then *more is true. Several wardens may try at once.
 * The caller holds no transaction. */
MUST_CHECK bool audit_summary_write_next(struct store *store, bool *more, struct error *err);
