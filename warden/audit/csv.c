#include "warden/audit/csv.h"
#include "common/text.h"

/* A spreadsheet's cell holds 32,767 characters, and Excel starts a new row with the rest. */
enum { CELL_BYTES = 30000 };

static bool starts_formula(struct str text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (str_starts(text, str_from(signs[i])))
            return true;
    return false;
}

/* Where the list separator is a semicolon, a spreadsheet starts a cell after each one. */
static void add_cell(struct buf *out, struct str cell)
{
    CLEANUP(buf_release) struct buf visible = buf_with_limit(MIB);
    text_add_visible(&visible, text_prefix(cell, (size_t)2 * CELL_BYTES), TEXT_ONE_LINE);
    if (visible.state != BUF_OK)
        out->state = visible.state;

    buf_add_byte(out, '"');
    const size_t start = out->len;
    struct str rest = {visible.ptr, visible.len};
    for (bool at_start = true; rest.len; rest = str_skip(rest, 1)) {
        const char byte = rest.ptr[0];
        if (out->len - start >= CELL_BYTES && (byte & 0xC0) != 0x80)
            break;
        if (at_start && starts_formula(rest))
            buf_add_byte(out, '\'');
        if (byte == '"')
            buf_add_byte(out, '"');
        buf_add_byte(out, byte);
        at_start = byte == ';' || (at_start && (byte == ' ' || byte == '"'));
    }
    buf_add_text(out, rest.len ? "...\"" : "\"");
}

void csv_add_row(struct buf *out, const struct str *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i ? "," : "");
        add_cell(out, cells[i]);
    }
    buf_add_text(out, "\r\n");
}
