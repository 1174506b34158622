#include "warden/present/describe_rows.h"

#include <inttypes.h>

#define TEXT_BYTES MIB

static int64_t count_of(const struct json *object, const char *key)
{
    int64_t count = 0;
    return json_get_int(object, key, &count) ? count : 0;
}

static void add_counts(struct buf *out, const struct json *object)
{
    static const char *const kinds[] = {"deleted", "updated", "inserted"};
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (count_of(object, kinds[i]))
            buf_printf(out, "%s%" PRId64 " %s", TAKE_LEAVING(separator, ", "),
                       count_of(object, kinds[i]), kinds[i]);
}

bool describe_rows_briefly(struct arena *arena, const struct json *changes, struct str *out,
                           struct error *err)
{
    const int64_t rows = count_of(changes, "rows");
    const struct json *tables = json_get(changes, "tables");
    if (!json_first(tables))
        return arena_copy(arena, STR("No row changes"), out, err);
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_BYTES);
    buf_printf(&text, "%" PRId64 " row%s in %zu table%s: ", rows, rows == 1 ? "" : "s",
               tables->count, tables->count == 1 ? "" : "s");
    add_counts(&text, changes);
    return arena_copy_buf(arena, &text, out, err);
}

bool describe_same_cell(const struct json *a, const struct json *b)
{
    return a && b && a->type == b->type && a->truth == b->truth && str_equal(a->text, b->text);
}

/* The key's columns come first. */
static bool have_same_key(const struct json *a, const struct json *b, int64_t key_count)
{
    a = json_first(a);
    b = json_first(b);
    for (int64_t i = 0; i < key_count; i++, a = a->next, b = b->next)
        if (!describe_same_cell(a, b))
            return false;
    return key_count > 0;
}

static bool describe_side(struct arena *arena, const struct json *table, const char *side,
                          const char *other_side, int64_t total, struct rows_description *out,
                          struct error *err)
{
    const int64_t key_count = count_of(table, "key_columns");
    JSON_EACH (cells, json_get(table, side)) {
        struct row_description *row = ARENA_PUSH(arena, out->items, out->count, err);
        if (!row)
            return false;
        row->cells = cells;
        JSON_EACH (other, out->count <= ROWS_IN_SAMPLE ? json_get(table, other_side) : NULL)
            if (!row->other && have_same_key(cells, other, key_count))
                row->other = other;
    }
    out->unlisted = total - (int64_t)out->count;
    return true;
}

bool describe_table(struct arena *arena, const struct json *table, struct table_description *out,
                    struct error *err)
{
    const int64_t updated = count_of(table, "updated"), deleted = count_of(table, "deleted");
    *out = (struct table_description){.columns = json_get(table, "columns"),
                                      .loses_rows = deleted > 0};
    CLEANUP(buf_release) struct buf counts = buf_with_limit(TEXT_BYTES);
    CLEANUP(buf_release) struct buf varying = buf_with_limit(TEXT_BYTES);
    add_counts(&counts, table);
    JSON_EACH (column, json_get(table, "varying"))
        buf_printf(&varying, "%s%.*s%s",
                   varying.len ? ", " : "Each run gives other new values to: ",
                   STR_ARG(column->text), column->next ? "" : ". They are not compared.");
    return arena_printf(arena, &out->name, err, "%.*s.%.*s",
                        STR_ARG(json_get_string(table, "schema")),
                        STR_ARG(json_get_string(table, "name"))) &&
           arena_copy_buf(arena, &counts, &out->counts, err) &&
           arena_copy_buf(arena, &varying, &out->varying, err) &&
           describe_side(arena, table, "before", "after", updated + deleted, &out->before, err) &&
           describe_side(arena, table, "after", "before", updated + count_of(table, "inserted"),
                         &out->after, err);
}
