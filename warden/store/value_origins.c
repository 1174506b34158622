#include "warden/store/value_origins.h"
#include "common/json.h"
#include "warden/store/request_content.h"
#include "warden/store/sql.h"

#include <inttypes.h>

static bool read_latest(struct txn *txn, struct str agent, struct request_rows *out,
                        struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err,
                   "SELECT id, request_id, tool_name, to_ms(created_at), to_ms(changed_at), digest,"
                   " action, result FROM requests WHERE agent = $1"
                   " AND marks <> '' AND 'untrusted' = ANY (string_to_array(marks, ','))"
                   " ORDER BY created_at DESC LIMIT $2",
                   agent, SQL_INT(VALUE_ORIGINS_RESULTS)))
        return false;
    *out = (struct request_rows){ARENA_NEW(&txn->arena, struct request_row, rows.count, err),
                                 rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct request_row){.id = sql_text(&rows, i, 0),
                                             .request_id = sql_text(&rows, i, 1),
                                             .tool_name = sql_text(&rows, i, 2),
                                             .created_at = sql_int(&rows, i, 3),
                                             .changed_at = sql_int(&rows, i, 4),
                                             .digest = sql_text(&rows, i, 5),
                                             .action = sql_text(&rows, i, 6),
                                             .result = sql_text(&rows, i, 7),
                                             .body = STR("")};
    return out->items && request_content_load(txn, *out, NULL, err);
}

/* Postgres searches, since it knows the case of every letter. Results and actions are JSON that we
 * wrote, so a text is looked for as we would write it. */
bool value_origins_find(struct txn *txn, struct str agent, struct str_list texts,
                        struct value_origin **out, size_t *count, struct error *err)
{
    struct request_rows latest = {0};
    *count = 0;
    if (!read_latest(txn, agent, &latest, err))
        return false;
    if (latest.count == 0)
        return true;
    CLEANUP(buf_release) struct buf lines = buf_with_limit(BULK_BYTES);
    for (const struct request_row *row = latest.items; row < latest.items + latest.count; row++)
        buf_printf(&lines, "%" PRId64 "\x1f%" PRId64 "\x1f%.*s\x1f%.*s\x1e", row->created_at,
                   row->changed_at, STR_ARG(row->action), STR_ARG(row->result));
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_put_strings(&json, NULL, texts);
    struct str array = {0}, seen = {0};
    struct rows rows = {0};
    if (!buf_finish(&json, &array, err) || !buf_finish(&lines, &seen, err) ||
        !SQL(txn, &rows, err,
             "WITH seen AS MATERIALIZED (SELECT place, part[1]::bigint AS created_at,"
             "  part[2]::bigint AS changed_at, lower(part[3]) AS action, lower(part[4]) AS result"
             "  FROM string_to_table($1, chr(30)) WITH ORDINALITY AS lines (line, place),"
             "  string_to_array(line, chr(31)) AS part),"
             " wanted AS (SELECT n, lower(substr(e::text, 2, length(e::text) - 2)) AS text"
             "  FROM json_array_elements($2::json) WITH ORDINALITY AS given (e, n))"
             " SELECT n - 1, place - 1 FROM wanted, LATERAL"
             "  (SELECT * FROM seen WHERE strpos(result, text) > 0 ORDER BY changed_at LIMIT 1) hit"
             " WHERE NOT EXISTS (SELECT FROM seen WHERE created_at <= hit.changed_at"
             "                   AND strpos(action, text) > 0) ORDER BY n",
             seen, array))
        return false;
    *count = rows.count;
    *out = ARENA_NEW(&txn->arena, struct value_origin, rows.count, err);
    for (size_t i = 0; *out && i < rows.count; i++) {
        const size_t place = (size_t)sql_int(&rows, i, 1);
        REQUIRE(place < latest.count);
        const struct request_row *row = &latest.items[place];
        (*out)[i] = (struct value_origin){(size_t)sql_int(&rows, i, 0), row->id, row->request_id,
                                          row->tool_name, row->changed_at};
    }
    return *out != NULL;
}
