#include "warden/notify/slack/blocks.h"

enum { LABEL_ROOM = 200, CLAIM_ROOM = 600 };

size_t blocks_width(struct str text, enum text_lines lines)
{
    CLEANUP(buf_release) struct buf visible = buf_with_limit(BLOCKS_BYTES);
    text_add_visible(&visible, text_prefix(text, BLOCKS_BYTES), lines);
    return visible.state == BUF_OK ? visible.len : BLOCKS_BYTES;
}

static void open_typed(struct buf *out, const char *type)
{
    json_open(out, NULL, '{');
    json_put_text(out, "type", type);
}

static void open_parent(struct buf *out, const char *type)
{
    open_typed(out, type);
    json_open(out, "elements", '[');
}

static void close_parent(struct buf *out)
{
    json_close(out, ']');
    json_close(out, '}');
}

struct span {
    const char *before, *after, *style;
    struct str text;
    enum text_lines lines;
    size_t room;
};

static void put_span(struct buf *out, struct span span)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(8 * BLOCKS_BYTES);
    buf_add(&text, str_from(span.before));
    const size_t start = text.len;
    text_add_visible(&text, text_prefix(span.text, BLOCKS_BYTES), span.lines);
    if (text.state == BUF_OK && text.len - start > span.room) {
        text.len = text_prefix((struct str){text.ptr, text.len}, start + span.room).len;
        buf_add_text(&text, "… (cut)");
    }
    buf_add(&text, str_from(span.after));
    if (text.state != BUF_OK)
        out->state = text.state;
    if (text.len == 0) /* Slack refuses an empty element */
        return;

    open_typed(out, "text");
    json_put_string(out, "text", (struct str){text.ptr, text.len});
    if (span.style) {
        json_open(out, "style", '{');
        json_put_bool(out, span.style, true);
        json_close(out, '}');
    }
    json_close(out, '}');
}

void blocks_begin(struct buf *out, const char *title)
{
    json_open(out, NULL, '{');
    json_put_text(out, "text", title);
    json_put_bool(out, "mrkdwn", false);
    json_put_text(out, "parse", "none");
    json_put_bool(out, "unfurl_links", false);
    json_put_bool(out, "unfurl_media", false);
    json_open(out, "blocks", '[');
    open_typed(out, "header");
    json_open(out, "text", '{');
    json_put_text(out, "type", "plain_text");
    json_put_text(out, "text", title);
    json_put_bool(out, "emoji", false);
    json_close(out, '}');
    json_close(out, '}');
    open_parent(out, "rich_text");
}

void blocks_line(struct buf *out, struct str label, struct str text, size_t room)
{
    open_parent(out, "rich_text_section");
    put_span(out, (struct span){.text = label, .after = ": ", .style = "bold", .room = LABEL_ROOM});
    put_span(out, (struct span){.text = text, .after = "\n", .room = room});
    close_parent(out);
}

void blocks_quote(struct buf *out, struct str label, struct str remark, struct str text,
                  enum text_lines lines, size_t room)
{
    open_parent(out, "rich_text_section");
    put_span(out, (struct span){.text = label, .after = ":", .style = "bold", .room = room});
    if (remark.len)
        put_span(out, (struct span){.before = " (", .text = remark, .after = ")", .room = room});
    put_span(out, (struct span){.after = text.len ? NULL : "\n"});
    close_parent(out);
    if (text.len == 0)
        return;
    open_parent(out, "rich_text_preformatted");
    put_span(out, (struct span){.text = text, .lines = lines, .room = room});
    close_parent(out);
}

void blocks_link(struct buf *out, const char *words, struct str site, struct str request)
{
    CLEANUP(buf_release) struct buf url = buf_with_limit(4 * KIB);
    buf_printf(&url, "%.*s/%s%.*s", STR_ARG(site), request.len ? "requests/" : "",
               STR_ARG(request));
    if (url.state != BUF_OK)
        out->state = url.state;
    open_parent(out, "rich_text_section");
    open_typed(out, "link");
    json_put_string(out, "url", (struct str){url.ptr, url.len});
    json_put_text(out, "text", words);
    json_close(out, '}');
    put_span(out, (struct span){.after = "\n"});
    close_parent(out);
}

void blocks_claims(struct buf *out, struct str justification, struct str source_log_line)
{
    const struct str remark = STR("the agent's own claim, not checked");
    if (justification.len)
        blocks_quote(out, STR("Justification"), remark, justification, TEXT_ONE_LINE, CLAIM_ROOM);
    if (source_log_line.len)
        blocks_quote(out, STR("Source log line"), remark, source_log_line, TEXT_ONE_LINE,
                     CLAIM_ROOM);
}

void blocks_end_text(struct buf *out)
{
    close_parent(out);
}

void blocks_end(struct buf *out)
{
    json_close(out, ']');
}
