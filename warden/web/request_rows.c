#include "warden/web/request_rows.h"
#include "warden/present/describe_rows.h"

static void put_row(struct doc list, const struct row_description *row)
{
    const struct doc cells = doc_array(doc_object(list, NULL), "cells");
    const struct json *other = json_first(row->other);
    JSON_EACH (cell, row->cells) {
        const struct doc out = doc_object(cells, NULL);
        if (cell->type == JSON_NULL)
            doc_bool(out, "is_null", true);
        doc_string(out, "value",
                   cell->type == JSON_BOOL ? str_from(cell->truth ? "true" : "false") : cell->text);
        if (other && !describe_same_cell(cell, other))
            doc_bool(out, "differs", true);
        other = other ? other->next : NULL;
    }
}

static void put_side(struct doc sides, const char *caption, const struct rows_description *rows)
{
    if (rows->count == 0 && rows->unlisted == 0)
        return;
    const struct doc out = doc_object(sides, NULL);
    const struct doc sample = doc_array(out, "sample"), rest = doc_array(out, "rest");
    doc_text(out, "caption", caption);
    doc_int(out, "folded",
            rows->count > ROWS_IN_SAMPLE ? (int64_t)rows->count - ROWS_IN_SAMPLE : 0);
    doc_int(out, "unlisted", rows->unlisted);
    for (size_t i = 0; i < rows->count; i++)
        put_row(i < ROWS_IN_SAMPLE ? sample : rest, &rows->items[i]);
}

static const char *heading_of(enum status status)
{
    if (status == STATUS_SUCCEEDED)
        return "The rows that were changed";
    return status_is_final(status) ? "The rows that it was to change"
                                   : "The rows that would change";
}

bool request_rows_put(struct exchange *x, struct doc data, const struct request_view *view,
                      struct error *err)
{
    const struct doc card = doc_object(data, "rows_card"), tables = doc_array(card, "tables");
    struct str summary = {0};
    if (!describe_rows_briefly(&x->arena, view->changes, &summary, err))
        return false;
    doc_text(card, "heading", heading_of(view->row->status));
    doc_string(card, "summary", summary);
    if (view->row->status == STATUS_PENDING) {
        doc_text(card, "promise", ROWS_WERE_TRIED);
        if (json_get_bool(view->changes, "changed"))
            doc_text(card, "warning", ROWS_HAVE_CHANGED);
    }
    JSON_EACH (item, json_get(view->changes, "tables")) {
        struct table_description table;
        if (!describe_table(&x->arena, item, &table, err))
            return false;
        const struct doc out = doc_object(tables, NULL);
        const struct doc columns = doc_array(out, "columns"), sides = doc_array(out, "sides");
        doc_string(out, "table", table.name);
        doc_string(out, "counts", table.counts);
        doc_string(out, "varying", table.varying);
        doc_bool(out, "loses_rows", table.loses_rows);
        JSON_EACH (column, table.columns)
            doc_string(columns, NULL, column->text);
        if (!table.columns) /* it is not for this account */
            continue;
        put_side(sides, "Before", &table.before);
        put_side(sides, "After", &table.after);
    }
    return true;
}
