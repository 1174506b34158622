#include "executor/database/rows.h"

#include "common/secret.h"
#include "common/text.h"

#include <string.h>

enum {
    BOOL = 16,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    OID = 26,
    JSON = 114,
    FLOAT4 = 700,
    FLOAT8 = 701,
    NUMERIC = 1700,
    JSONB = 3802
};
#define SCRATCH_BYTES (64 * MIB)

static bool is_number_type(Oid type)
{
    return type == INT2 || type == INT4 || type == INT8 || type == OID || type == FLOAT4 ||
           type == FLOAT8 || type == NUMERIC;
}

/* False for NaN, for what is no longer JSON, and for JSON that our own reader refuses. */
static bool put_as_json(struct buf *out, struct str text)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    const struct json *value = NULL;
    struct error ignored;
    if (!json_parse(&scratch, text, JSON_REQUEST_DEPTH, &value, &ignored))
        return false;
    json_put_value(out, NULL, value);
    return true;
}

/* Filters before it cuts, with room for a secret that starts before the cut. */
static void put_value(struct db_rows *rows, struct buf *out, struct str text, Oid type)
{
    CLEANUP(buf_release) struct buf filtered = buf_with_limit(SCRATCH_BYTES);
    const size_t room = rows->max_value ?: rows->max_bytes;
    const unsigned altered = filter_text(
        rows->filter, text_prefix(text, room + 4 * (size_t)SECRET_MAX_BYTES), &filtered);
    const bool is_long = text.len > room || filtered.len > room;
    if (is_long && rows->max_value) {
        filtered.len = text_prefix((struct str){filtered.ptr, filtered.len}, room).len;
        buf_add_text(&filtered, "… [cut]");
    }
    struct error ignored;
    rows->altered |= altered;
    if (!buf_finish(&filtered, &text, &ignored) || (is_long && !rows->max_value))
        out->state = BUF_OVER_LIMIT;
    else if (type == BOOL && !altered)
        json_put_bool(out, NULL, str_is(text, "t"));
    else if (!(is_number_type(type) || (!rows->max_value && (type == JSON || type == JSONB))) ||
             !put_as_json(out, text))
        json_put_string(out, NULL, text);
}

static void add_row(struct db_rows *rows, const PGresult *row)
{
    const size_t used = rows->columns.len + rows->rows.len + strlen(",]");
    CLEANUP(buf_release)
    struct buf json = buf_with_limit(used < rows->max_bytes ? rows->max_bytes - used : 1);
    const int count = PQnfields(row);
    json_open(&json, NULL, '[');
    for (int i = 0; i < count && json.state == BUF_OK; i++) {
        if (columns_mask(rows->masked, (size_t)count, (size_t)i)) {
            json_put_text(&json, NULL, FILTER_MASK);
            rows->masked_values++;
        } else if (PQgetisnull(row, 0, i)) {
            json_put_null(&json, NULL);
        } else {
            put_value(rows, &json, db_text(row, 0, i), PQftype(row, i));
        }
    }
    json_close(&json, ']');
    if (json.state != BUF_OK) {
        rows->cut = ROWS_TOO_LARGE;
        return;
    }
    json_put_raw(&rows->rows, NULL, (struct str){json.ptr, json.len});
    rows->count++;
}

static void take_result(struct db_rows *rows, PGresult *result)
{
    if (rows->columns.len == 1)
        for (int i = 0; i < PQnfields(result); i++)
            filter_put_string(rows->filter, &rows->columns, NULL, str_from(PQfname(result, i)));
    if (PQresultStatus(result) != PGRES_SINGLE_TUPLE) {
        if (!str_to_int(str_from(PQcmdTuples(result)), &rows->affected))
            rows->affected = -1;
    } else if (rows->cut == ROWS_WHOLE && rows->count == rows->max_rows) {
        rows->cut = ROWS_TOO_MANY;
    } else if (rows->cut == ROWS_WHOLE) {
        add_row(rows, result);
    }
}

bool db_rows_fetch(struct db_connection *db, const char *sql, const char *const *values,
                   size_t count, struct db_rows *rows, struct error *err)
{
    db_rows_release(rows);
    *rows = (struct db_rows){rows->filter,        rows->masked,        rows->max_rows,
                             rows->max_bytes,     rows->max_value,     rows->may_abandon,
                             buf_with_limit(MIB), buf_with_limit(MIB), .affected = -1};
    json_open(&rows->columns, NULL, '[');
    json_open(&rows->rows, NULL, '[');
    CLEANUP(PQclearp) PGresult *result = NULL;
    if (!db_send(db, sql, values, count, err))
        return false;
    while (!(rows->cut && rows->may_abandon)) {
        if (!db_next(db, &result, err)) {
            if (db->terms->trouble != DB_TOO_LARGE || !rows->may_abandon)
                return false;
            rows->cut = ROWS_TOO_LARGE;
        }
        if (!result)
            break;
        take_result(rows, result);
    }
    db->is_spent |= rows->cut && rows->may_abandon;
    json_close(&rows->columns, ']');
    json_close(&rows->rows, ']');
    struct str text;
    return buf_finish(&rows->columns, &text, err) && buf_finish(&rows->rows, &text, err);
}

void db_rows_release(struct db_rows *rows)
{
    buf_release(&rows->columns);
    buf_release(&rows->rows);
}

struct str db_rows_text(const struct buf *list)
{
    return (struct str){list->ptr, list->len};
}
