#include "warden/notify/slack/blocks.h"

enum { LABEL_ROOM = 200, CLAIM_ROOM = 600 };

size_t blocks_width(struct str text, enum text_lines lines)
{
    CLEANUP(buf_release) struct buf visible = buf_with_limit(BLOCKS_BYTES);
    text_add_visible(&visible, text_prefix(text, BLOCKS_BYTES), lines);
    return visible.state == BUF_OK ? visible.len : BLOCKS_BYTES;
}

struct doc blocks_element(struct doc parent, const char *key, const char *type)
{
    const struct doc element = doc_object(parent, key);
    doc_text(element, "type", type);
    return element;
}

struct doc blocks_container(struct doc list, const char *type)
{
    return doc_array(blocks_element(list, NULL, type), "elements");
}

struct span {
    const char *before, *after, *style;
    struct str text;
    enum text_lines lines;
    size_t room;
};

static void put_span(struct doc out, struct span span)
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
    const struct str shown = doc_built(out, &text);
    if (shown.len == 0) /* Slack refuses an empty element */
        return;

    const struct doc element = blocks_element(out, NULL, "text");
    doc_string(element, "text", shown);
    if (span.style)
        doc_bool(doc_object(element, "style"), span.style, true);
}

struct blocks blocks_begin(struct doc message, const char *title)
{
    doc_text(message, "text", title);
    doc_bool(message, "mrkdwn", false);
    doc_text(message, "parse", "none");
    doc_bool(message, "unfurl_links", false);
    doc_bool(message, "unfurl_media", false);
    const struct doc list = doc_array(message, "blocks");
    const struct doc header =
        blocks_element(blocks_element(list, NULL, "header"), "text", "plain_text");
    doc_text(header, "text", title);
    doc_bool(header, "emoji", false);
    return (struct blocks){list, blocks_container(list, "rich_text")};
}

void blocks_line(struct doc out, struct str label, struct str text, size_t room)
{
    const struct doc line = blocks_container(out, "rich_text_section");
    put_span(line,
             (struct span){.text = label, .after = ": ", .style = "bold", .room = LABEL_ROOM});
    put_span(line, (struct span){.text = text, .after = "\n", .room = room});
}

void blocks_quote(struct doc out, struct str label, struct str remark, struct str text,
                  enum text_lines lines, size_t room)
{
    const struct doc line = blocks_container(out, "rich_text_section");
    put_span(line, (struct span){.text = label, .after = ":", .style = "bold", .room = room});
    if (remark.len)
        put_span(line, (struct span){.before = " (", .text = remark, .after = ")", .room = room});
    if (text.len)
        put_span(blocks_container(out, "rich_text_preformatted"),
                 (struct span){.text = text, .lines = lines, .room = room});
    else
        put_span(line, (struct span){.after = "\n"});
}

void blocks_link(struct doc out, const char *words, struct str site, struct str request)
{
    const struct doc line = blocks_container(out, "rich_text_section");
    const struct doc link = blocks_element(line, NULL, "link");
    doc_printf(link, "url", "%.*s/%s%.*s", STR_ARG(site), request.len ? "requests/" : "",
               STR_ARG(request));
    doc_text(link, "text", words);
    put_span(line, (struct span){.after = "\n"});
}

void blocks_claims(struct doc out, struct str justification, struct str source_log_line)
{
    const struct str remark = STR("the agent's own claim, not checked");
    if (justification.len)
        blocks_quote(out, STR("Justification"), remark, justification, TEXT_ONE_LINE, CLAIM_ROOM);
    if (source_log_line.len)
        blocks_quote(out, STR("Source log line"), remark, source_log_line, TEXT_ONE_LINE,
                     CLAIM_ROOM);
}
