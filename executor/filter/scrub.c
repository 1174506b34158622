#include "executor/filter/scrub.h"

#include "common/text.h"

enum { BEL = 0x07, ESC = 0x1B, DEL = 0x7F };

static bool is_plain(unsigned char byte)
{
    return (byte >= ' ' && byte < DEL) || byte == '\n' || byte == '\t';
}

bool scrub_is_plain(struct str bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        if (!is_plain((unsigned char)bytes.ptr[i]) && bytes.ptr[i] != '\r')
            return false;
    return true;
}

static void put(struct window *out, struct str text, unsigned char mark)
{
    for (size_t i = 0; i < text.len; i++) {
        out->bytes[out->len] = text.ptr[i];
        out->marks[out->len++] = mark;
    }
}

static void put_replacement(struct scrub *scrub, struct window *out, unsigned char mark)
{
    put(out, SCRUB_REPLACEMENT, mark);
    scrub->altered |= ALTERED_ENCODING;
}

static void end_return(struct scrub *scrub, bool before_newline, struct window *out)
{
    put(out, before_newline ? STR("\r") : STR("\n"), scrub->held_mark);
    scrub->altered |= before_newline ? 0 : ALTERED_CONTROLS;
    scrub->state = SCRUB_TEXT;
}

static void end_character(struct scrub *scrub, struct window *out)
{
    const struct str bytes = {scrub->partial, scrub->partial_len};
    uint32_t character = 0;
    if (text_decode(bytes, &character) != bytes.len)
        put_replacement(scrub, out, scrub->held_mark);
    else if (!text_has_control(bytes))
        put(out, bytes, scrub->held_mark);
    else
        scrub->altered |= ALTERED_CONTROLS;
    scrub->partial_len = 0;
}

/* False if the byte is no part of the character, and has yet to be dealt with. */
static bool take_in_character(struct scrub *scrub, unsigned char byte, unsigned char mark,
                              struct window *out)
{
    const unsigned char lead = (unsigned char)scrub->partial[0];
    const size_t len = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    const bool continues = (byte & 0xC0) == 0x80;
    if (continues) {
        scrub->partial[scrub->partial_len++] = (char)byte;
        scrub->held_mark |= mark;
    }
    if (!continues || scrub->partial_len == len)
        end_character(scrub, out);
    return continues;
}

/* The same for an escape sequence. None goes on past a line's end, so a stray ESC hides little. */
static bool take_in_sequence(struct scrub *scrub, unsigned char byte)
{
    if (byte < ' ' || (byte >= DEL && scrub->state != SCRUB_STRING)) {
        scrub->state = SCRUB_TEXT;
        return byte == BEL;
    }
    if (scrub->state == SCRUB_ESCAPE && byte == '[')
        scrub->state = SCRUB_CSI;
    else if (scrub->state == SCRUB_ESCAPE && strchr("]PX^_", byte))
        scrub->state = SCRUB_STRING;
    else if (scrub->state == SCRUB_CSI)
        scrub->state = byte < '@' ? SCRUB_CSI : SCRUB_TEXT;
    else if (scrub->state != SCRUB_STRING)
        scrub->state = byte < '0' ? SCRUB_MODE : SCRUB_TEXT;
    return true;
}

static void take(struct scrub *scrub, unsigned char byte, unsigned char mark, struct window *out)
{
    if (scrub->partial_len && take_in_character(scrub, byte, mark, out))
        return;
    if (scrub->state == SCRUB_RETURN)
        end_return(scrub, byte == '\n', out);
    if (scrub->state != SCRUB_TEXT && take_in_sequence(scrub, byte))
        return;

    scrub->held_mark = mark;
    if (is_plain(byte))
        put(out, (struct str){(const char *)&byte, 1}, mark);
    else if (byte == '\r')
        scrub->state = SCRUB_RETURN;
    else if (byte >= 0xC2 && byte <= 0xF4)
        scrub->partial[scrub->partial_len++] = (char)byte;
    else if ((byte == 0 && !scrub->uncovers) || byte > DEL)
        put_replacement(scrub, out, mark);
    else
        scrub->altered |= ALTERED_CONTROLS;
    if (byte == ESC && !scrub->uncovers)
        scrub->state = SCRUB_ESCAPE;
}

size_t scrub_add(struct scrub *scrub, const struct window *in, size_t from, size_t to,
                 struct window *out, size_t full)
{
    while (from < to && out->len < full) {
        size_t run = 0;
        if (scrub->state == SCRUB_TEXT && !scrub->partial_len) {
            const struct str rest =
                str_slice((struct str){in->bytes + from, to - from}, 0, full - out->len);
            while (run < rest.len && is_plain((unsigned char)rest.ptr[run]))
                run++;
        }
        if (run) {
            memcpy(out->bytes + out->len, in->bytes + from, run);
            memcpy(out->marks + out->len, in->marks + from, run);
            out->len += run;
            from += run;
        } else {
            take(scrub, (unsigned char)in->bytes[from], in->marks[from], out);
            from++;
        }
    }
    return from;
}

void scrub_end(struct scrub *scrub, struct window *out)
{
    if (scrub->partial_len)
        end_character(scrub, out);
    if (scrub->state == SCRUB_RETURN)
        end_return(scrub, false, out);
    scrub->state = SCRUB_TEXT;
}

/* Takes plain bytes, `most` of them at most, or else those of one character. Returns what they
 * become, which may lie in `room`. */
static struct str take_some(struct scrub *scrub, struct str *rest, size_t most,
                            char room[static SCRUB_MOST])
{
    const unsigned char *bytes = (const unsigned char *)rest->ptr;
    size_t len = 0;
    while (scrub->state == SCRUB_TEXT && len < rest->len && len < most && is_plain(bytes[len]))
        len++;
    struct str made = {rest->ptr, len};
    if (!len) {
        unsigned char marks[SCRUB_MOST];
        struct window out = {.marks = marks};
        out.bytes = room;
        do
            take(scrub, bytes[len++], 0, &out);
        while (scrub->partial_len && len < rest->len && (bytes[len] & 0xC0) == 0x80);
        if (scrub->partial_len)
            end_character(scrub, &out);
        if (scrub->state == SCRUB_RETURN)
            end_return(scrub, len < rest->len && bytes[len] == '\n', &out);
        made = window_text(&out);
    }
    *rest = str_skip(*rest, len);
    return made;
}

unsigned scrub_whole(struct str bytes, struct buf *out)
{
    struct scrub scrub = {0};
    char room[SCRUB_MOST];
    while (bytes.len)
        buf_add(out, take_some(&scrub, &bytes, SIZE_MAX, room));
    return scrub.altered;
}

void scrub_mark_origin(struct scrub_origin *origin, size_t from, size_t to)
{
    char room[SCRUB_MOST];
    while (origin->rest.len && origin->made < to) {
        const size_t before = origin->rest.len;
        const size_t most = (origin->made < from ? from : to) - origin->made;
        origin->made += take_some(&origin->scrub, &origin->rest, most, room).len;
        if (origin->made > from)
            memset(origin->marks, 1, before - origin->rest.len);
        origin->marks += before - origin->rest.len;
    }
}
