#include "warden/store/search.h"
#include "warden/store/audit_summary.h"
#include "warden/store/cursor.h"
#include "warden/store/search_sql.h"

#include <string.h>
#include <sys/param.h>

/* How many events one search_find() looks through at most, and how many books at once. */
enum { EFFORT = 96 * 1024, TEXT_EFFORT = 16 * 1024, BOOK_EFFORT = 128 };

/* Up to so many requests, it is quicker to read all their events than to look for them. */
#define FEW_REQUESTS "4096"

#define EVENT_IS_SEEN                                                                       \
    "($14 = '' OR EXISTS (SELECT FROM requests r WHERE r.id = request AND " SQL_IS_VISIBLE( \
        "$14") " OFFSET 0))"
/* The same events, found from the requests' side. Each is read only when it is its turn. */
// clang-format off
#define SEEN_EVENTS(which)                                                                      \
    "(SELECT number FROM requests, LATERAL (SELECT number FROM audit_places"                    \
    "  WHERE request = id OFFSET 0) AS its WHERE " SQL_IS_VISIBLE("$14") which " OFFSET 0)"     \
    " AS seen, LATERAL (SELECT * FROM indexed_events WHERE id = number"                         \
    "  AND " EVENTS_MATCH_IN(SHOWN) " OFFSET 0) AS e"
/* The pages that may match, of the book `n` joined with its row of audit_books. */
#define ITS_PAGES                                                                               \
    "CASE WHEN book IS NULL THEN -1 WHEN last_at < $9 OR first_at >= $10 THEN 0 ELSE"           \
    " CASE $1 || $2 || $3 || $4 || $5 || $6 || $7 WHEN '' THEN -1 ELSE"                         \
    "  (SELECT coalesce(bit_or(pages), 0) FROM audit_sums WHERE book = n AND " SUMS_MATCH ")"   \
    " END & CASE $8 WHEN '' THEN -1 ELSE"                                                       \
    "  coalesce(session_pages[array_position(sessions, hashtext($8))], 0) END END"
// clang-format on

#define HOUR_OF(time) "date_bin('1 hour', " time ", 'epoch') AS at"

/* A count sums rows up by their plain columns first, which is quicker than by `column`. */
static const struct {
    const char *name, *column, *of_event, *of_request;
} facets[FACETS] = {
    [FACET_AGENT] = {"agent", "agent", "agent", "agent"},
    [FACET_TOOL] = {"tool", "tool", "tool", "tool_name AS tool"},
    [FACET_STATUS] = {"status", "status", "status", "status"},
    [FACET_RULE] = {"rule", "rule", "rule", "rule"},
    [FACET_APPROVER] = {"approver", "regexp_split_to_table(approvers, ',')", "approvers",
                        ROW_VOTERS " AS approvers"},
    [FACET_ACTOR] = {"actor", "actor", "actor"},
    [FACET_KIND] = {"kind", "kind", "kind"},
    [FACET_SESSION] = {"session", "session", "session", "session_id AS session"},
    [FACET_DAY] = {"day", "to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD')", HOUR_OF("at"),
                   HOUR_OF("created_at")},
    [FACET_HOUR] = {"hour", "to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24\":00:00Z\"')"},
};

const char *search_facet_name(enum facet facet)
{
    return facets[facet].name;
}

bool search_is_over(const struct search_range *range)
{
    return range->before - 1 <= range->after;
}

struct finder {
    struct txn *txn;
    struct str values[FILTER_VALUES + 4];
    struct search_range *range;
    struct event_numbers *found;
    size_t limit;
    int64_t effort;
    bool is_unmasked;
};

static bool is_done(const struct finder *f)
{
    return search_is_over(f->range) || f->found->count == f->limit || f->effort <= 0;
}

static int64_t next_number(const struct search_range *range)
{
    return range->oldest_first ? range->after + 1 : range->before - 1;
}

static void pass(struct search_range *range, int64_t number)
{
    *(range->oldest_first ? &range->after : &range->before) = number;
}

/* $15 and $16 are the lesser and the greater of two numbers. */
static bool run(struct finder *f, const char *statement, int64_t one, int64_t other, int64_t third,
                struct str list, struct rows *rows, struct error *err)
{
    const struct str more[] = {SQL_INT(MIN(one, other)), SQL_INT(MAX(one, other)), SQL_INT(third),
                               list};
    memcpy(&f->values[FILTER_VALUES], more, sizeof more);
    return sql_run(f->txn, rows, err, statement, f->values, ARRAY_LEN(f->values) - !list.len);
}

/* `rows` are the matches up to the number `last`, as many as there is room for. */
static void take(struct finder *f, const struct rows *rows, int64_t last)
{
    for (size_t i = 0; i < rows->count; i++)
        f->found->items[f->found->count++] = sql_int(rows, i, 0);
    pass(f->range, f->found->count == f->limit ? f->found->items[f->limit - 1] : last);
}

/* The first $17 matches from $15 to $16, in the pages that start at the numbers $18. No page is
 * read once there are enough. */
// clang-format off
#define FIND(payload, order)                                                                   \
    "SELECT unnest(ARRAY(SELECT id FROM audit_events WHERE " IN_PAGE                           \
    "  AND block <= $16 AND block_end >= $15 AND id BETWEEN $15 AND $16 AND " BLOCK_MAY_MATCH  \
    "  AND " EVENTS_MATCH_IN(payload) " AND " EVENT_IS_SEEN                                    \
    "  ORDER BY block " order ", id " order " LIMIT $17))"                                     \
    " FROM unnest(string_to_array($18, ',')::bigint[]) AS start LIMIT $17"
// clang-format on

/* By is_unmasked and oldest_first. */
static const char *const finds[2][2] = {{FIND(SHOWN_OR_STORED, "DESC"), FIND(SHOWN_OR_STORED, "")},
                                        {FIND("payload", "DESC"), FIND("payload", "")}};

/* For each of the books $15 to $16. $17 is 1 or -1, for their order. */
static const char pages_that_match[] =
    "SELECT n, " ITS_PAGES ", $11::text, $12::text, $13::text, $14::text"
    " FROM generate_series($15::bigint, $16::bigint) AS n"
    " LEFT JOIN audit_books ON book = n AND book BETWEEN $15 AND $16 ORDER BY n * $17";

/* Reads as many pages of these books as the effort allows. */
static bool read_pages(struct finder *f, const struct rows *books, struct error *err)
{
    struct search_range rest = *f->range;
    int64_t starts[EFFORT / PAGE_EVENTS], last = 0;
    size_t count = 0;
    for (size_t i = 0; i < books->count; i++) {
        const int64_t book = sql_int(books, i, 0);
        const uint64_t pages = (uint64_t)sql_int(books, i, 1);
        while (!search_is_over(&rest) && f->effort > 0 &&
               next_number(&rest) / BOOK_EVENTS == book) {
            const int64_t start = next_number(&rest) / PAGE_EVENTS * PAGE_EVENTS;
            if (pages >> (start % BOOK_EVENTS / PAGE_EVENTS) & 1) {
                starts[count++] = start;
                f->effort -= PAGE_EVENTS;
            }
            last = rest.oldest_first ? MIN(start + PAGE_EVENTS - 1, rest.before - 1)
                                     : MAX(start, rest.after + 1);
            pass(&rest, last);
        }
    }
    struct str list = {0};
    struct rows rows = {0};
    if (count && !(sql_join_numbers(f->txn, starts, count, &list, err) &&
                   run(f, finds[f->is_unmasked][rest.oldest_first], next_number(f->range), last,
                       (int64_t)(f->limit - f->found->count), list, &rows, err)))
        return false;
    take(f, &rows, last);
    return true;
}

static bool read_books(struct finder *f, int64_t count, struct error *err)
{
    const struct search_range *range = f->range;
    const int64_t first = next_number(range) / BOOK_EVENTS;
    const int64_t last = range->oldest_first
                             ? MIN(first + count - 1, (range->before - 1) / BOOK_EVENTS)
                             : MAX(first - count + 1, range->after / BOOK_EVENTS);
    struct rows books = {0};
    return run(f, pages_that_match, first, last, range->oldest_first ? 1 : -1, STR(""), &books,
               err) &&
           read_pages(f, &books, err);
}

/* An approver's events may lie far apart. If they are few, this ends the search or fills the page.
 */
static bool read_if_few_are_seen(struct finder *f, struct error *err)
{
    const struct search_range *range = f->range;
    struct rows rows = {0};
    if (!SQL(f->txn, &rows, err,
             "SELECT FROM requests WHERE " SQL_IS_VISIBLE("$1") " OFFSET " FEW_REQUESTS " LIMIT 1",
             f->values[VIEWER]))
        return false;
    if (rows.count)
        return true;
#define FIND_SEEN(order)                                                                       \
    "SELECT number FROM " SEEN_EVENTS(                                                         \
        " AND number > $15 AND number < $16 ORDER BY number " order) " ORDER BY number " order \
                                                                     " LIMIT $17"
    if (!run(f, range->oldest_first ? FIND_SEEN("") : FIND_SEEN("DESC"), range->after,
             range->before, (int64_t)f->limit, STR(""), &rows, err))
        return false;
    take(f, &rows, range->oldest_first ? range->before - 1 : range->after + 1);
    return true;
}

bool search_find(struct txn *txn, const struct search_filter *filter, struct search_range *range,
                 size_t limit, struct event_numbers *out, struct error *err)
{
    *out = (struct event_numbers){ARENA_NEW(&txn->arena, int64_t, limit, err), 0};
    struct finder f = {.txn = txn,
                       .range = range,
                       .found = out,
                       .limit = limit,
                       .is_unmasked = filter->is_unmasked,
                       .effort = filter->text.len ? TEXT_EFFORT : EFFORT};
    struct rows ends = {0};
    if (!out->items || !search_sql_bind(txn, filter, f.values, err) ||
        !sql_keep_to_indexes(txn, err) ||
        !SQL_OFTEN(txn, &ends, err, "SELECT " SQL_OLDEST_EVENT ", " SQL_NEWEST_EVENT))
        return false;
    range->after = MAX(range->after, sql_int(&ends, 0, 0) - 1);
    range->before = MIN(range->before, sql_int(&ends, 0, 1) + 1);
    if (!visibility_is_total(filter->viewer) && !is_done(&f) && !read_if_few_are_seen(&f, err))
        return false;
    /* Most searches end in the first book or two. */
    for (int64_t books = 2; books <= BOOK_EFFORT && !is_done(&f); books *= 4)
        if (!read_books(&f, books, err))
            return false;
    return true;
}

static void add_columns(struct buf *sql, const struct grouping *by)
{
    for (size_t i = 0; i < by->count; i++)
        buf_printf(sql, "%s AS g%zu, ", facets[by->facets[i]].column, i);
}

static void add_groups(struct buf *sql, const struct grouping *by, enum facet from)
{
    for (size_t i = 0; i < by->count; i++)
        if (by->facets[i] >= from)
            buf_printf(sql, "g%zu, ", i);
}

/* The `total` of `source` for each combination of the plain columns that the groups need. */
static void add_sums(struct buf *sql, const struct search_filter *filter, const struct grouping *by,
                     const char *total, const char *source)
{
    unsigned wanted = 0;
    for (size_t i = 0; i < by->count; i++)
        wanted |= 1U << MIN(by->facets[i], FACET_DAY);
    buf_add_text(sql, "(SELECT ");
    for (unsigned i = 0; i < FACETS; i++)
        if (wanted >> i & 1)
            buf_printf(sql, "%s, ",
                       filter->of_requests ? facets[i].of_request : facets[i].of_event);
    buf_printf(sql, "%s AS events FROM %s GROUP BY ", total, source);
    for (int column = 1; column <= __builtin_popcount(wanted); column++)
        buf_printf(sql, "%d, ", column);
    buf_add_text(sql, "()) AS sums");
}

// clang-format off
#define EVENTS_OF_BOOKS(which)                                                                   \
    "(SELECT n * " SQL_BOOK_EVENTS " + page * " SQL_PAGE_EVENTS " AS start FROM"                 \
    " (SELECT n, " ITS_PAGES " AS pages FROM " SQL_ALL_BOOKS " AS n"                             \
    "  LEFT JOIN audit_books ON book = n" which " OFFSET 0) AS b,"                               \
    " generate_series(0, 63) AS page WHERE pages >> page & 1 = 1 OFFSET 0) AS fitting,"          \
    " LATERAL (SELECT * FROM audit_events WHERE " IN_PAGE " AND " BLOCK_MAY_MATCH                \
    "  AND " EVENTS_MATCH_IN(SHOWN_OR_STORED) " AND $14 = '' OFFSET 0) AS e"
// clang-format on
#define BOOK_IS_WITHIN "first_at >= $9 AND last_at < $10"

/* A book that lies within the times is counted from its sums, if those can tell. */
static void add_all_books(struct buf *sql, const struct search_filter *filter,
                          const struct grouping *by)
{
    bool sums_tell = !filter->text.len && !filter->facets[FACET_SESSION].len;
    for (size_t i = 0; i < by->count; i++)
        sums_tell = sums_tell && by->facets[i] < FACET_SESSION;
    if (!sums_tell) {
        add_sums(sql, filter, by, "count(*)", EVENTS_OF_BOOKS(""));
        return;
    }
    add_sums(sql, filter, by, "count(*)",
             EVENTS_OF_BOOKS(" WHERE (" BOOK_IS_WITHIN ") IS NOT TRUE"));
    buf_add_text(sql, " UNION ALL SELECT ");
    add_columns(sql, by);
    buf_add_text(sql, "events FROM ");
    add_sums(sql, filter, by, "sum(events)",
             "audit_sums JOIN audit_books USING (book) WHERE " BOOK_IS_WITHIN " AND " SUMS_MATCH);
}

#define MATCHING(rows) rows " WHERE " ROW_IS_CANDIDATE " AND " ROW_MATCHES

static void write_count(struct buf *sql, const struct search_filter *filter,
                        const struct grouping *by)
{
    buf_add_text(sql, "DECLARE counts NO SCROLL CURSOR FOR SELECT ");
    add_groups(sql, by, 0);
    buf_add_text(sql, "coalesce(sum(events), 0) AS total FROM (SELECT ");
    add_columns(sql, by);
    buf_add_text(sql, "events FROM ");
    if (filter->of_requests)
        add_sums(sql, filter, by, "count(*)",
                 search_sql_asks_for_event(filter) ? MATCHING(ROWS_WITH_EVENT)
                                                   : MATCHING("requests AS its"));
    else if (visibility_is_total(filter->viewer))
        add_all_books(sql, filter, by);
    else
        add_sums(sql, filter, by, "count(*)", SEEN_EVENTS(""));
    buf_add_text(sql, ") AS parts GROUP BY ");
    add_groups(sql, by, 0);
    buf_add_text(sql, "() ORDER BY ");
    add_groups(sql, by, FACET_DAY);
    buf_add_text(sql, "total DESC, ");
    add_groups(sql, by, 0);
    buf_add_text(sql, "1 LIMIT $15");
}

bool search_count(struct txn *txn, const struct search_filter *filter, const struct grouping *by,
                  int64_t limit, search_group_visitor *visit, void *context, struct error *err)
{
    CLEANUP(buf_release) struct buf sql = buf_with_limit(16 * KIB);
    struct str statement = {0}, values[FILTER_VALUES + 1] = {[FILTER_VALUES] = SQL_INT(limit)};
    write_count(&sql, filter, by);
    if (!buf_finish(&sql, &statement, err) || !search_sql_bind(txn, filter, values, err) ||
        (!filter->of_requests && !sql_keep_to_indexes(txn, err)) ||
        !sql_run(txn, NULL, err, statement.ptr, values, ARRAY_LEN(values)))
        return false;

    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "counts");
    while (cursor_next(&cursor, err)) {
        struct str group[FACETS];
        for (size_t i = 0; i < by->count; i++)
            group[i] = cursor_text(&cursor, (int)i);
        if (!visit(group, cursor_int(&cursor, (int)by->count), context, err))
            return false;
    }
    return !cursor.failed;
}
