#include "warden/store/search.h"
#include "warden/store/audit_summary.h"
#include "warden/store/cursor.h"
#include "warden/store/search_sql.h"

#include <stdlib.h>
#include <sys/param.h>

/* How many events one search_find() looks through at most, and how many books it asks about. */
enum { EFFORT = 96 * 1024, TEXT_EFFORT = 16 * 1024, BOOK_EFFORT = 256, BOOKS_AT_ONCE = 32 };

/* Up to so many requests, it is quicker to read all their events than to look for them. */
#define FEW_REQUESTS "4096"

#define EVENT_IS_SEEN                                                                       \
    "($14 = '' OR EXISTS (SELECT FROM requests r WHERE r.id = request AND " SQL_IS_VISIBLE( \
        "$14") " OFFSET 0))"
/* The same events, found from the requests' side. Each is read only when it is its turn. */
#define SEEN_EVENTS(which)                                                           \
    "(SELECT number FROM requests, LATERAL (SELECT number FROM audit_places"         \
    "  WHERE request = id OFFSET 0) AS its WHERE " SQL_IS_VISIBLE("$14") which       \
        " OFFSET 0) AS seen,"                                                        \
        " LATERAL (SELECT * FROM indexed_events WHERE id = number AND " EVENTS_MATCH \
        " OFFSET 0) AS e"
#define BOOK_IN_TIME "last_at >= $9 AND first_at < $10"

static const struct {
    const char *name, *column;
} facets[FACETS] = {
    [FACET_AGENT] = {"agent", "agent"},
    [FACET_TOOL] = {"tool", "tool"},
    [FACET_STATUS] = {"status", "status"},
    [FACET_RULE] = {"rule", "rule"},
    [FACET_APPROVER] = {"approver", "regexp_split_to_table(approvers, ',')"},
    [FACET_ACTOR] = {"actor", "actor"},
    [FACET_KIND] = {"kind", "kind"},
    [FACET_SESSION] = {"session", "session"},
    [FACET_DAY] = {"day", "to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD')"},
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
    struct str values[FILTER_VALUES + 3];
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

static bool run(struct finder *f, const char *statement, int64_t one, int64_t other, int64_t third,
                struct rows *rows, struct error *err)
{
    f->values[FILTER_VALUES] = SQL_INT(MIN(one, other));
    f->values[FILTER_VALUES + 1] = SQL_INT(MAX(one, other));
    f->values[FILTER_VALUES + 2] = SQL_INT(third);
    return sql_run_often(f->txn, rows, err, statement, f->values, ARRAY_LEN(f->values));
}

/* `rows` are the matches up to the number `last`, as many as there is room for. */
static void take(struct finder *f, const struct rows *rows, int64_t last)
{
    for (size_t i = 0; i < rows->count; i++)
        f->found->items[f->found->count++] = sql_int(rows, i, 0);
    pass(f->range, f->found->count == f->limit ? f->found->items[f->limit - 1] : last);
}

#define FIND(payload, order)                                                                      \
    "SELECT id FROM audit_events WHERE block BETWEEN $15::bigint / 128 * 128 AND $16"             \
    " AND block_end >= $15 AND id BETWEEN $15 AND $16 AND " BLOCK_MAY_MATCH                       \
    " AND " EVENTS_MATCH_IN(payload) " AND " EVENT_IS_SEEN " ORDER BY block " order ", id " order \
                                     " LIMIT $17"

/* By is_unmasked and oldest_first. */
static const char *const finds[2][2] = {{FIND(SHOWN, "DESC"), FIND(SHOWN, "")},
                                        {FIND("payload", "DESC"), FIND("payload", "")}};

static bool read_up_to(struct finder *f, int64_t last, struct error *err)
{
    struct rows rows = {0};
    const int64_t first = next_number(f->range);
    if (!run(f, finds[f->is_unmasked][f->range->oldest_first], first, last,
             (int64_t)(f->limit - f->found->count), &rows, err))
        return false;
    take(f, &rows, last);
    f->effort -= MAX(first, last) - MIN(first, last) + 1;
    return true;
}

static bool has_page(uint64_t pages, int64_t number)
{
    return pages >> (number % BOOK_EVENTS / PAGE_EVENTS) & 1;
}

/* Neighbouring pages are read together. */
static bool read_book(struct finder *f, int64_t book, uint64_t pages, struct error *err)
{
    const struct search_range *range = f->range;
    const int64_t step = range->oldest_first ? PAGE_EVENTS : -PAGE_EVENTS;
    while (!is_done(f) && next_number(range) / BOOK_EVENTS == book) {
        const int64_t first = next_number(range);
        const bool may_match = has_page(pages, first);
        int64_t last = first - first % PAGE_EVENTS + (step > 0 ? PAGE_EVENTS - 1 : 0);
        while (last + step >= 0 && (last + step) / BOOK_EVENTS == book &&
               has_page(pages, last + step) == may_match &&
               (!may_match || llabs(last + step - first) < f->effort))
            last += step;
        last = MIN(MAX(last, range->after + 1), range->before - 1);
        if (!may_match)
            pass(f->range, last);
        else if (!read_up_to(f, last, err))
            return false;
    }
    return true;
}

/* The pages that may match, for each of the books $15 to $16. $17 is 1 or -1, for their order. */
static const char pages_that_match[] =
    "SELECT n, CASE WHEN book IS NULL THEN -1 WHEN NOT (" BOOK_IN_TIME ") THEN 0 ELSE"
    " CASE $1 || $2 || $3 || $4 || $5 || $6 || $7 WHEN '' THEN -1 ELSE"
    "  (SELECT coalesce(bit_or(pages), 0) FROM audit_sums WHERE book = n AND " SUMS_MATCH ") END &"
    " CASE $8 WHEN '' THEN -1 ELSE"
    "  coalesce(session_pages[array_position(sessions, hashtext($8))], 0) END END,"
    " $11::text, $12::text, $13::text, $14::text"
    " FROM generate_series($15::bigint, $16::bigint) AS n"
    " LEFT JOIN audit_books ON book = n AND book BETWEEN $15 AND $16 ORDER BY n * $17";

static bool read_books(struct finder *f, struct error *err)
{
    const struct search_range *range = f->range;
    const int64_t first = next_number(range) / BOOK_EVENTS;
    const int64_t last = range->oldest_first
                             ? MIN(first + BOOKS_AT_ONCE - 1, (range->before - 1) / BOOK_EVENTS)
                             : MAX(first - BOOKS_AT_ONCE + 1, range->after / BOOK_EVENTS);
    struct rows rows = {0};
    if (!run(f, pages_that_match, first, last, range->oldest_first ? 1 : -1, &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!read_book(f, sql_int(&rows, i, 0), (uint64_t)sql_int(&rows, i, 1), err))
            return false;
    return true;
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
    f->values[FILTER_VALUES] = SQL_INT(range->after);
    f->values[FILTER_VALUES + 1] = SQL_INT(range->before);
    f->values[FILTER_VALUES + 2] = SQL_INT((int64_t)f->limit);
#define FIND_SEEN(order)                                                                       \
    "SELECT number FROM " SEEN_EVENTS(                                                         \
        " AND number > $15 AND number < $16 ORDER BY number " order) " ORDER BY number " order \
                                                                     " LIMIT $17"
    if (!sql_run(f->txn, &rows, err, range->oldest_first ? FIND_SEEN("") : FIND_SEEN("DESC"),
                 f->values, ARRAY_LEN(f->values)))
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
    for (int books = 0; books < BOOK_EFFORT && !is_done(&f); books += BOOKS_AT_ONCE)
        if (!read_books(&f, err))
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

/* A book that lies within the times is counted from its sums, if those can tell. */
static void add_all_books(struct buf *sql, const struct search_filter *filter,
                          const struct grouping *by)
{
    bool sums_tell = !filter->text.len && !filter->facets[FACET_SESSION].len;
    for (size_t i = 0; i < by->count; i++)
        sums_tell = sums_tell && by->facets[i] < FACET_SESSION;

    buf_printf(sql,
               "(SELECT n FROM " SQL_ALL_BOOKS " AS n"
               " LEFT JOIN audit_books ON book = n WHERE book IS NULL OR " BOOK_IN_TIME
               " AND ($8 = '' OR hashtext($8) = ANY (sessions))%s OFFSET 0) AS b,"
               " LATERAL (SELECT * FROM audit_events WHERE " SQL_IN_BOOK(
                   "n") " AND " BLOCK_MAY_MATCH " AND " EVENTS_MATCH " AND $14 = '' OFFSET 0) AS e",
               sums_tell ? " AND (first_at < $9 OR last_at >= $10)" : "");
    if (sums_tell) {
        buf_add_text(sql, " UNION ALL SELECT ");
        add_columns(sql, by);
        buf_add_text(sql, "events FROM audit_sums JOIN audit_books USING (book)"
                          " WHERE first_at >= $9 AND last_at < $10 AND " SUMS_MATCH);
    }
}

/* Rows are summed up first by their plain columns, which is quicker than by those of facets[]. */
static void add_requests(struct buf *sql, const struct search_filter *filter,
                         const struct grouping *by)
{
    static const char *const plain[FACETS] = {
        [FACET_AGENT] = "agent",
        [FACET_TOOL] = "tool_name AS tool",
        [FACET_STATUS] = "status",
        [FACET_RULE] = "rule",
        [FACET_APPROVER] = ROW_VOTERS " AS approvers",
        [FACET_SESSION] = "session_id AS session",
        [FACET_DAY] = "date_bin('1 hour', created_at, 'epoch') AS at",
    };
    unsigned wanted = 0;
    for (size_t i = 0; i < by->count; i++)
        wanted |= 1U << MIN(by->facets[i], FACET_DAY);
    buf_add_text(sql, "(SELECT ");
    for (unsigned facet = 0; facet < FACETS; facet++)
        if (wanted >> facet & 1)
            buf_printf(sql, "%s, ", plain[facet]);
    buf_add_text(sql, "count(*) AS events FROM ");
    buf_add_text(sql, search_sql_asks_for_event(filter) ? ROWS_WITH_EVENT : "requests AS its");
    buf_add_text(sql, " WHERE " ROW_IS_CANDIDATE " AND " ROW_MATCHES " GROUP BY ");
    for (int column = 1; column <= __builtin_popcount(wanted); column++)
        buf_printf(sql, "%d, ", column);
    buf_add_text(sql, "()) AS sums");
}

static void write_count(struct buf *sql, const struct search_filter *filter,
                        const struct grouping *by)
{
    buf_add_text(sql, "DECLARE counts NO SCROLL CURSOR FOR SELECT ");
    add_groups(sql, by, 0);
    buf_add_text(sql, "coalesce(sum(events), 0) AS total FROM (SELECT ");
    add_columns(sql, by);
    buf_add_text(sql, filter->of_requests ? "events FROM " : "1 AS events FROM ");
    if (filter->of_requests)
        add_requests(sql, filter, by);
    else if (visibility_is_total(filter->viewer))
        add_all_books(sql, filter, by);
    else
        buf_add_text(sql, SEEN_EVENTS(""));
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
