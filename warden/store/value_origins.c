#include "warden/store/value_origins.h"
#include "common/json.h"
#include "warden/store/sql.h"

/* Results and actions are JSON that we wrote, so a text is looked for as we would write it. */
bool value_origins_find(struct txn *txn, struct str agent, struct str_list texts,
                        struct value_origin **out, size_t *count, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_put_strings(&json, NULL, texts);
    struct str array = {0};
    struct rows rows = {0};
    if (!buf_finish(&json, &array, err) ||
        !SQL(txn, &rows, err,
             "WITH seen AS MATERIALIZED ("
             "  SELECT id, request_id, tool_name, created_at, changed_at, lower(action) AS action,"
             "   lower(result) AS result FROM (SELECT * FROM requests WHERE agent = $1"
             "   AND marks <> '' AND 'untrusted' = ANY (string_to_array(marks, ','))"
             "   ORDER BY created_at DESC LIMIT $3) latest),"
             " wanted AS (SELECT n, lower(substr(e::text, 2, length(e::text) - 2)) AS text"
             "  FROM json_array_elements($2::json) WITH ORDINALITY AS given (e, n))"
             " SELECT n - 1, id, request_id, tool_name, to_ms(changed_at) FROM wanted, LATERAL"
             "  (SELECT * FROM seen WHERE strpos(result, text) > 0 ORDER BY changed_at LIMIT 1) hit"
             " WHERE NOT EXISTS (SELECT FROM seen WHERE created_at <= hit.changed_at"
             "                   AND strpos(action, text) > 0) ORDER BY n",
             agent, array, SQL_INT(VALUE_ORIGINS_RESULTS)))
        return false;
    *count = rows.count;
    *out = ARENA_NEW(&txn->arena, struct value_origin, rows.count, err);
    for (size_t i = 0; *out && i < rows.count; i++)
        (*out)[i] = (struct value_origin){(size_t)sql_int(&rows, i, 0), sql_text(&rows, i, 1),
                                          sql_text(&rows, i, 2), sql_text(&rows, i, 3),
                                          sql_int(&rows, i, 4)};
    return *out != NULL;
}
