#include "warden/audit/counts.h"
#include "common/document.h"
#include "warden/audit/csv.h"

#include <inttypes.h>
#include <stdio.h>

enum { COLUMN_WIDTH = 20 };

static void add_row(struct buf *out, const char *events, const struct str *values, size_t count,
                    enum render_form form)
{
    if (form == RENDER_CSV) {
        struct str cells[1 + FACETS] = {str_from(events)};
        for (size_t i = 0; i < count; i++)
            cells[1 + i] = values[i];
        csv_add_row(out, cells, 1 + count);
        return;
    }
    buf_printf(out, "%9s", events);
    for (size_t i = 0; i < count; i++)
        render_column(out, values[i], i + 1 < count ? COLUMN_WIDTH : 0);
    buf_add_byte(out, '\n');
}

void counts_add_heading(struct buf *out, const struct grouping *by, enum render_form form)
{
    struct str names[FACETS];
    for (size_t i = 0; i < by->count; i++)
        names[i] = str_from(search_facet_name(by->facets[i]));
    if (form != RENDER_JSON)
        add_row(out, "events", names, by->count, form);
}

void counts_add(struct buf *out, const struct grouping *by, const struct str *values,
                int64_t events, enum render_form form)
{
    if (form != RENDER_JSON) {
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, events);
        add_row(out, number, values, by->count, form);
        return;
    }
    CLEANUP(doc_release) struct doc doc = doc_new_object(RENDER_BYTES);
    doc_int(doc, "events", events);
    for (size_t i = 0; i < by->count; i++)
        doc_string(doc, search_facet_name(by->facets[i]), values[i]);
    doc_write(doc, out);
    buf_add_byte(out, '\n');
}
