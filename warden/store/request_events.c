#include "warden/store/request_events.h"
#include "warden/policy/request.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"

static bool read_events(struct txn *txn, struct str id, struct str agent,
                        struct request_events *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "WITH its AS MATERIALIZED (SELECT number FROM audit_places"
             "  WHERE request = $1 AND $1 <> '')"
             " SELECT number, $1, agent FROM its, (SELECT agent FROM indexed_events"
             "  WHERE id = (SELECT min(number) FROM its)) AS first"
             " WHERE $2 IN ('', agent) ORDER BY number",
             id, agent))
        return false;
    if (rows.count == 0)
        return true;
    *out = (struct request_events){sql_text(&rows, 0, 1),
                                   sql_text(&rows, 0, 2),
                                   {ARENA_NEW(&txn->arena, int64_t, rows.count, err), rows.count}};
    for (size_t i = 0; out->events.items && i < rows.count; i++)
        out->events.items[i] = sql_int(&rows, i, 0);
    return out->events.items;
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
        (sees && !read_events(txn, name, agent, out, err)) ||
        (out->events.count == 0 && !find_rows(txn, name, agent, &rows, err)) ||
        !drop_unseen(txn, viewer, &rows, err))
        return false;
    if (rows.count > 1)
        return fail(err, ERR_INVALID, "%zu agents have a request \"%.*s\" (%.*s, %.*s%s)",
                    rows.count, STR_ARG(name), STR_ARG(rows.items[0].agent),
                    STR_ARG(rows.items[1].agent), rows.count > 2 ? ", ..." : "");
    return rows.count == 0 || read_events(txn, rows.items[0].id, agent, out, err);
}
