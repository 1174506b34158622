#include "warden/store/request_list.h"
#include "warden/model/mask.h"
#include "warden/store/request_content.h"
#include "warden/store/sql.h"

/* Postgres knows a value's length without fetching the value. */
#define ACTION_BYTES "coalesce(octet_length(action), large_action, 0)"
#define IS_SMALL ACTION_BYTES " <= 16384" /* LIST_ACTION_BYTES */
#define SELECT_ITEMS(fits)                                                               \
    "SELECT id, agent, tool_name, coalesce(seq, event), status, to_ms(created_at),"      \
    " to_ms(coalesce(due_at, created_at)), CASE WHEN " fits                              \
    " THEN action ELSE '' END, " ACTION_BYTES ", CASE WHEN " fits " THEN sensitive END," \
    " changes_summary, CASE WHEN " fits " THEN digest ELSE '' END FROM requests "
#define FITS_PAGE IS_SMALL " OR sum(" ACTION_BYTES ") OVER (ORDER BY place) <= 1048576"
#define SELECT_COUNTS(condition)                                       \
    "SELECT agent, tool_name, count(*) FROM requests WHERE " condition \
    " AND " SQL_IS_VISIBLE("$1") " GROUP BY 1, 2"

static bool read_list(struct txn *txn, const struct rows *rows, struct request_list *out,
                      struct error *err)
{
    struct request_row *contents = ARENA_NEW(&txn->arena, struct request_row, rows->count, err);
    for (size_t i = 0; contents && i < rows->count; i++) {
        contents[i] = request_content_none(sql_text(rows, i, 0));
        contents[i].action = sql_text(rows, i, 7);
        contents[i].digest = sql_text(rows, i, 11);
    }
    if (!contents ||
        !request_content_load(txn, (struct request_rows){contents, rows->count}, NULL, err))
        return false;
    *out = (struct request_list){ARENA_NEW(&txn->arena, struct list_item, rows->count, err),
                                 rows->count};
    for (size_t i = 0; out->items && i < rows->count; i++) {
        out->items[i] = (struct list_item){
            .id = sql_text(rows, i, 0),
            .agent = sql_text(rows, i, 1),
            .tool_name = sql_text(rows, i, 2),
            .seq = sql_int(rows, i, 3),
            .created_at = sql_int(rows, i, 5),
            .due_at = sql_int(rows, i, 6),
            .action = contents[i].action,
            .action_bytes = sql_int(rows, i, 8) ?: (int64_t)contents[i].action.len,
            .changes_summary = sql_text(rows, i, 10),
        };
        if (!mask_json(&txn->arena, sql_text(rows, i, 9), &out->items[i].action, err))
            return false;
        if (!status_from_name(sql_text(rows, i, 4), &out->items[i].status))
            return fail(err, ERR_INTERNAL, "request %s has an unknown status",
                        out->items[i].id.ptr);
    }
    return out->items;
}

bool request_list_waiting(struct txn *txn, const struct account *viewer,
                          struct waiting_request **out, size_t *count, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err,
             "SELECT id, agent, tool_name, needs,"
             " (SELECT prompt FROM approvals WHERE prompt = r.prompt LIMIT 1), seq, to_ms(due_at)"
             " FROM requests r WHERE status = 'pending' AND due_at > now() AND " SQL_IS_VISIBLE(
                 "$1"),
             groups))
        return false;
    *count = rows.count;
    *out = ARENA_NEW(&txn->arena, struct waiting_request, rows.count, err);
    for (size_t i = 0; *out && i < rows.count; i++)
        (*out)[i] = (struct waiting_request){sql_text(&rows, i, 0), sql_text(&rows, i, 1),
                                             sql_text(&rows, i, 2), sql_text(&rows, i, 3),
                                             sql_text(&rows, i, 4), sql_int(&rows, i, 5),
                                             sql_int(&rows, i, 6)};
    return *out;
}

bool request_list_get(struct txn *txn, struct str_list ids, struct request_list *out,
                      struct error *err)
{
    struct str joined = {0};
    struct rows rows = {0};
    return sql_join(txn, ids, &joined, err) &&
           SQL(txn, &rows, err,
               SELECT_ITEMS(FITS_PAGE) "JOIN unnest(string_to_array($1, ',')) WITH ORDINALITY"
                                       " AS wanted (id, place) USING (id) ORDER BY place",
               joined) &&
           read_list(txn, &rows, out, err);
}

/* By time, because a request that takes a prompt over takes the older one's `seq` too. */
bool request_list_before(struct txn *txn, const struct account *viewer,
                         const struct request_row *row, int64_t limit, struct request_list *out,
                         struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    return visibility_parameter(txn, viewer, &groups, err) &&
           SQL(txn, &rows, err,
               SELECT_ITEMS(IS_SMALL) "WHERE agent = $1 AND " SQL_IS_IN_SESSION(
                   "$2") " AND created_at <= from_ms($3)"
                         " AND (created_at, coalesce(seq, event)) < (from_ms($3), $4::bigint)"
                         " AND replaced_by = '' AND " SQL_REQUEST_IS_OWN " AND " SQL_IS_VISIBLE(
                             "$6") " ORDER BY created_at DESC, coalesce(seq, event) DESC LIMIT $5",
               row->agent, row->session_id, SQL_INT(row->created_at), SQL_INT(row->seq),
               SQL_INT(limit), groups) &&
           read_list(txn, &rows, out, err);
}

static bool count(struct txn *txn, const struct account *viewer, const char *statement,
                  struct request_counts *out, struct error *err)
{
    struct rows rows = {0};
    struct str groups = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err, statement, groups))
        return false;
    out->count = rows.count;
    out->items = ARENA_NEW(&txn->arena, struct request_count, rows.count, err);
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct request_count){sql_text(&rows, i, 0), sql_text(&rows, i, 1),
                                               sql_int(&rows, i, 2)};
    return out->items;
}

bool request_list_count_waiting(struct txn *txn, const struct account *viewer,
                                struct request_counts *out, struct error *err)
{
    return count(txn, viewer, SELECT_COUNTS("status = 'pending'"), out, err);
}

bool request_list_count_jobs(struct txn *txn, const struct account *viewer,
                             struct request_counts *out, struct error *err)
{
    return count(txn, viewer, SELECT_COUNTS("status IN ('queued', 'running')"), out, err);
}

int64_t request_list_sum(struct request_counts counts, struct str agent, struct str tool_name)
{
    int64_t sum = 0;
    for (size_t i = 0; i < counts.count; i++)
        if ((agent.len == 0 || str_equal(agent, counts.items[i].agent)) &&
            (tool_name.len == 0 || str_equal(tool_name, counts.items[i].tool_name)))
            sum += counts.items[i].count;
    return sum;
}
