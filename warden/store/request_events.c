#include "warden/store/request_events.h"
#include "warden/policy/request.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"

/* For the request $1 and the viewer $2. A prompt is named after the request that opened it, and
 * each that gave it up names the next. */
#define TAKEN_OVER                                                                    \
    "(WITH RECURSIVE earlier (name) AS (SELECT prompt FROM requests WHERE id = $1"    \
    "  UNION SELECT (SELECT replaced_by FROM requests WHERE id = name) COLLATE \"C\"" \
    "  FROM earlier WHERE name <> $1)"                                                \
    " SELECT number FROM earlier, LATERAL (SELECT id AS number FROM indexed_events"   \
    "  WHERE request = name AND NOT has_content AND kind IN ('approval.given',"       \
    "  'approval.preview_changed', 'approval.terms_changed') OFFSET 0) AS its"        \
    " WHERE name NOT IN ('', $1)"                                                     \
    " AND EXISTS (SELECT FROM requests WHERE id = name AND " SQL_IS_VISIBLE("$2") " OFFSET 0))"

static bool read_numbers(struct txn *txn, const struct rows *rows, struct event_numbers *out,
                         struct error *err)
{
    *out = (struct event_numbers){ARENA_NEW(&txn->arena, int64_t, rows->count, err), rows->count};
    for (size_t i = 0; out->items && i < rows->count; i++)
        out->items[i] = sql_int(rows, i, 0);
    return out->items;
}

bool request_events_taken_over(struct txn *txn, const struct account *viewer, struct str id,
                               struct event_numbers *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    return visibility_parameter(txn, viewer, &groups, err) &&
           SQL_OFTEN(txn, &rows, err, TAKEN_OVER " ORDER BY 1", id, groups) &&
           read_numbers(txn, &rows, out, err);
}

bool request_events_of_each(struct txn *txn, struct str_list ids, struct event_numbers **out,
                            struct error *err)
{
    struct str joined = {0};
    struct rows rows = {0};
    struct event_numbers all = {0};
    if (!(*out = ARENA_NEW(&txn->arena, struct event_numbers, ids.count, err)) ||
        !sql_join(txn, ids, &joined, err) ||
        !SQL(txn, &rows, err,
             "SELECT number, place - 1"
             " FROM string_to_table($1, ',') WITH ORDINALITY AS wanted (name, place),"
             " LATERAL (SELECT number FROM audit_places WHERE request = name OFFSET 0) AS its"
             " ORDER BY place, number",
             joined) ||
        !read_numbers(txn, &rows, &all, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        struct event_numbers *its = &(*out)[sql_int(&rows, i, 1)];
        *its = (struct event_numbers){its->items ?: &all.items[i], its->count + 1};
    }
    return true;
}

static bool read_events(struct txn *txn, const struct account *viewer, struct str id,
                        struct str agent, struct request_events *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err,
             "WITH own AS MATERIALIZED (SELECT number FROM audit_places"
             "  WHERE request = $1 AND $1 <> '')"
             " SELECT number, $1, agent FROM (TABLE own UNION ALL " TAKEN_OVER ") AS story,"
             " (SELECT agent FROM indexed_events WHERE id = (SELECT min(number) FROM own)) AS first"
             " WHERE $3 IN ('', agent) ORDER BY number",
             id, groups, agent))
        return false;
    if (rows.count == 0)
        return true;
    *out = (struct request_events){.id = sql_text(&rows, 0, 1), .agent = sql_text(&rows, 0, 2)};
    return read_numbers(txn, &rows, &out->events, err);
}

/* With their id and agent alone. */
static bool find_rows(struct txn *txn, struct str name, struct str agent, struct request_rows *out,
                      struct error *err)
{
    struct rows rows = {0};
    if (!request_is_id(name))
        return true;
    if (!SQL(txn, &rows, err,
             "SELECT id, agent FROM requests WHERE " SQL_HAS_REQUEST_ID(
                 "$1") " AND $2 IN ('', agent) ORDER BY agent",
             name, agent))
        return false;
    *out = (struct request_rows){ARENA_NEW(&txn->arena, struct request_row, rows.count, err),
                                 rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] =
            (struct request_row){.id = sql_text(&rows, i, 0), .agent = sql_text(&rows, i, 1)};
    return out->items;
}

static bool drop_unseen(struct txn *txn, const struct account *viewer, struct request_rows *rows,
                        struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        bool sees = false;
        if (!visibility_check(txn, viewer, rows->items[i].id, &sees, err))
            return false;
        if (sees)
            rows->items[kept++] = rows->items[i];
    }
    rows->count = kept;
    return true;
}

bool request_events_find(struct txn *txn, const struct account *viewer, struct str name,
                         struct str agent, struct request_events *out, struct error *err)
{
    /* A row's id comes first, or an agent could hide another's request by using it as its own. */
    *out = (struct request_events){0};
    struct request_rows rows = {0};
    bool sees = visibility_is_total(viewer);
    if ((!sees && !visibility_check(txn, viewer, name, &sees, err)) ||
        (sees && !read_events(txn, viewer, name, agent, out, err)) ||
        (out->events.count == 0 && !find_rows(txn, name, agent, &rows, err)) ||
        !drop_unseen(txn, viewer, &rows, err))
        return false;
    if (rows.count > 1)
        return fail(err, ERR_INVALID, "%zu agents have a request \"%.*s\" (%.*s, %.*s%s)",
                    rows.count, STR_ARG(name), STR_ARG(rows.items[0].agent),
                    STR_ARG(rows.items[1].agent), rows.count > 2 ? ", ..." : "");
    return rows.count == 0 || read_events(txn, viewer, rows.items[0].id, agent, out, err);
}
