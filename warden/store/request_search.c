#include "warden/store/request_search.h"
#include "warden/model/mask.h"
#include "warden/store/search_sql.h"

#include <stdio.h>
#include <sys/param.h>

/* How many rows one step looks through at most, and of how many it reads the events. */
#define ROW_EFFORT "131072"
enum { EVENT_EFFORT = 2048 };
/* Up to so many pages of events, it is quicker to read them all than to try request by request. */
#define FEW_PAGES "1024"

enum { AFTER = FILTER_VALUES, BEFORE, INCLUDES_AFTER, LIMIT, VALUES };

#define IS_LEFT ROW_IS_CANDIDATE " AND id >= $15 AND ($17 OR id <> $15) AND ($16 = '' OR id < $16)"
#define NEXT_ROWS(columns, order) \
    "SELECT " columns " FROM requests WHERE " IS_LEFT " ORDER BY id " order
#define FIND(order)                                                                             \
    "SELECT id FROM (" NEXT_ROWS("*", order) " LIMIT " ROW_EFFORT ") AS its WHERE " ROW_MATCHES \
                                             " ORDER BY id " order " LIMIT $18"
#define FIND_END(order) NEXT_ROWS("id", order) " OFFSET " ROW_EFFORT " - 1 LIMIT 1"
#define FIND_BY_EVENT(order)                                                                      \
    "SELECT id FROM " ROWS_WITH_EVENT " WHERE " IS_LEFT " AND " ROW_MATCHES " ORDER BY id " order \
    " LIMIT $18"

void request_search_pass(struct request_range *range, struct str id)
{
    struct row_id *end = range->oldest_first ? &range->after : &range->before;
    snprintf(end->text, sizeof end->text, "%.*s", STR_ARG(id));
    range->is_over = false;
    range->includes_after &= !range->oldest_first;
}

void request_search_start_at(struct request_range *range, struct str id)
{
    snprintf(range->after.text, sizeof range->after.text, "%.*s", STR_ARG(id));
    range->is_over = false;
    range->includes_after = true;
}

static bool find_ids(struct txn *txn, const char *statement, struct str values[static VALUES],
                     const struct request_range *range, size_t limit, struct str_list *out,
                     struct error *err)
{
    struct rows rows = {0};
    values[AFTER] = str_from(range->after.text);
    values[BEFORE] = str_from(range->before.text);
    values[INCLUDES_AFTER] = SQL_BOOL(range->includes_after);
    values[LIMIT] = SQL_INT((int64_t)limit);
    if (!sql_run(txn, &rows, err, statement, values, VALUES))
        return false;
    struct str *ids = ARENA_NEW(&txn->arena, struct str, rows.count, err);
    for (size_t i = 0; ids && i < rows.count; i++)
        ids[i] = sql_text(&rows, i, 0);
    *out = (struct str_list){ids, rows.count};
    return ids;
}

/* `last` is the last id that was looked at, or empty if none is left. */
static void move_on(struct request_range *range, struct str last)
{
    if (last.len)
        request_search_pass(range, last);
    else
        range->is_over = true;
}

static bool find_rows(struct txn *txn, struct str values[static VALUES],
                      struct request_range *range, size_t limit, struct str_list *out,
                      struct error *err)
{
    const bool rises = range->oldest_first;
    if (!find_ids(txn, rises ? FIND("") : FIND("DESC"), values, range, limit, out, err))
        return false;
    struct str last = out->count == limit ? out->items[limit - 1] : STR("");
    if (!last.len &&
        !sql_run_text(txn, &last, err, rises ? FIND_END("") : FIND_END("DESC"), values, LIMIT))
        return false;
    move_on(range, last);
    return true;
}

/* For a filter that few events fit. Unless the summaries say so, it finds nothing. */
static bool find_by_event(struct txn *txn, struct str values[static VALUES],
                          struct request_range *range, size_t limit, struct str_list *out,
                          struct error *err)
{
    struct rows rows = {0};
    if (!sql_run(txn, &rows, err,
                 "SELECT FROM " PAGES_THAT_FIT " WHERE " HAS_TYPES " OFFSET " FEW_PAGES " LIMIT 1",
                 values, FILTER_VALUES))
        return false;
    range->has_many_pages = rows.count > 0;
    if (range->has_many_pages)
        return true;
    if (!find_ids(txn, range->oldest_first ? FIND_BY_EVENT("") : FIND_BY_EVENT("DESC"), values,
                  range, limit, out, err))
        return false;
    move_on(range, out->count == limit ? out->items[limit - 1] : STR(""));
    return true;
}

/* Whether the rows that are found follow each other, with hardly any between them. */
static bool takes_every_row(const struct search_filter *filter)
{
    for (size_t i = 0; i < FILTER_FACETS; i++)
        if (filter->facets[i].len && i != FACET_ACTOR && i != FACET_KIND)
            return false;
    return visibility_is_total(filter->viewer);
}

/* Requests that came together have their events in the same few blocks, and each is read once. */
// clang-format off
#define WITH_EVENT(which)                                                        \
    "SELECT string_agg(DISTINCT request, ',') FROM"                              \
    " (SELECT number / 128 AS near, min(number) AS low, max(number) AS high"     \
    "  FROM audit_places WHERE request " which " GROUP BY 1) AS stretches,"      \
    " LATERAL (SELECT request FROM audit_events WHERE block >= near * 128"       \
    "  AND block <= high AND block_end >= low AND " EVENT_FITS_REQUEST " OFFSET 0) AS fitting"
// clang-format on
#define IN_RUN "BETWEEN least($15, $16 COLLATE \"C\") AND greatest($15, $16 COLLATE \"C\")"
#define IN_LIST "= ANY (string_to_array($15, ','))"

static bool keep_with_event(struct txn *txn, struct str values[static VALUES], bool is_run,
                            struct str_list *ids, struct error *err)
{
    struct str joined = {0};
    struct str_list hits = {0};
    values[AFTER] = ids->items[0];
    values[BEFORE] = ids->items[ids->count - 1];
    if ((!is_run && !sql_join(txn, *ids, &values[AFTER], err)) ||
        !sql_run_text(txn, &joined, err, is_run ? WITH_EVENT(IN_RUN) : WITH_EVENT(IN_LIST), values,
                      is_run ? BEFORE + 1 : AFTER + 1) ||
        !sql_split(txn, joined, &hits, err))
        return false;
    hits = str_sort((struct str *)hits.items, hits.count);
    struct str *kept = (struct str *)ids->items;
    size_t count = 0;
    for (size_t i = 0; i < ids->count; i++)
        if (str_sorted_has(hits, kept[i]))
            kept[count++] = kept[i];
    ids->count = count;
    return true;
}

bool request_search_find(struct txn *txn, const struct search_filter *filter,
                         struct request_range *range, size_t limit, struct str_list *out,
                         struct error *err)
{
    const bool reads_events = search_sql_asks_for_event(filter);
    struct str values[VALUES];
    if (!search_sql_bind(txn, filter, values, err) || !sql_keep_to_indexes(txn, err) ||
        !find_rows(txn, values, range, reads_events ? MAX(limit, EVENT_EFFORT) : limit, out, err) ||
        (reads_events && out->count &&
         !keep_with_event(txn, values, takes_every_row(filter), out, err)))
        return false;
    if (reads_events && !out->count && !range->is_over && !range->has_many_pages)
        return find_by_event(txn, values, range, limit, out, err);
    if (out->count > limit) {
        out->count = limit;
        request_search_pass(range, out->items[limit - 1]);
    }
    return true;
}

static bool read_row(struct txn *txn, const struct rows *rows, size_t i, struct found_request *out,
                     struct error *err)
{
    struct str *const texts[] = {
        &out->id,   &out->agent,       &out->request_id,      &out->session,   &out->tool,
        &out->rule, &out->replaced_by, &out->changes_summary, &out->approvers, &out->pruned_result};
    int column = 0;
    for (size_t n = 0; n < ARRAY_LEN(texts); n++)
        *texts[n] = sql_text(rows, i, column++);
    const struct str sensitive = sql_text(rows, i, column++);
    const struct str status = sql_text(rows, i, column++);
    out->created_at = sql_int(rows, i, column++);
    out->changed_at = sql_int(rows, i, column++);
    out->has_taken_over = sql_bool(rows, i, column++);
    out->is_erased = sql_bool(rows, i, column++);
    out->is_pruned = sql_bool(rows, i, column++);
    if (!status_from_name(status, &out->status))
        return fail(err, ERR_INTERNAL, "request %.*s has an unknown status", STR_ARG(out->id));
    return !out->is_pruned || mask_json(&txn->arena, sensitive, &out->pruned_result, err);
}

bool request_search_read(struct txn *txn, struct str_list ids, struct found_request **out,
                         struct error *err)
{
    struct str joined = {0};
    struct rows rows = {0};
    if (!(*out = ARENA_NEW(&txn->arena, struct found_request, ids.count, err)) ||
        !sql_join(txn, ids, &joined, err) ||
        !SQL(txn, &rows, err,
             "SELECT id, agent, request_id, session_id, tool_name, rule, replaced_by,"
             " changes_summary, decided_by, CASE WHEN pruned <> 0 THEN result END,"
             " CASE WHEN pruned <> 0 THEN sensitive END, status, to_ms(created_at),"
             " to_ms(changed_at), prompt <> id AND " SQL_REQUEST_HOLDS_PROMPT ","
             " erased IS NOT NULL, pruned <> 0"
             " FROM string_to_table($1, ',') WITH ORDINALITY AS wanted (name, place),"
             " LATERAL (SELECT * FROM requests WHERE id = name OFFSET 0) AS found ORDER BY place",
             joined))
        return false;
    if (rows.count != ids.count)
        return fail(err, ERR_INTERNAL, "a request that was found has no row");
    for (size_t i = 0; i < rows.count; i++)
        if (!read_row(txn, &rows, i, &(*out)[i], err))
            return false;
    return true;
}
