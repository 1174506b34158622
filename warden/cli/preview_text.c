#include "warden/cli/preview_text.h"

#include "common/text.h"

static void add_line(struct buf *out, const char *before, struct str text)
{
    buf_add_text(out, before);
    text_add_visible(out, text, TEXT_ONE_LINE);
    buf_add_byte(out, '\n');
}

static void add_stream(struct buf *out, const struct json *output, const char *name)
{
    struct str rest = json_get_string(output, name), line;
    if (rest.len)
        buf_printf(out, "  %s\n", name);
    while (rest.len) {
        str_cut(rest, '\n', &line, &rest);
        buf_add_text(out, "    | ");
        text_add_visible(out, line, TEXT_KEEP_LINES);
        buf_add_byte(out, '\n');
    }
}

void preview_text_add(struct buf *out, const struct json *preview)
{
    const struct json *action = json_get(preview, "action"), *output = json_get(preview, "output");
    if (preview && !output)
        add_line(out, "\nThere is no preview: ", json_get_string(preview, "missing"));
    if (!output)
        return;
    add_line(out, "\nPreview, a dry run of ", json_get_string(action, "tool"));
    add_line(out, "  ", json_get_string(preview, "summary"));
    add_line(out, "  ", json_get_string(preview, "reason"));
    if (json_get(output, "cut"))
        buf_add_text(out, "  Its output was cut.\n");
    add_stream(out, output, "stdout");
    add_stream(out, output, "stderr");
}
