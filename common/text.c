#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

size_t text_decode(struct str s, uint32_t *character)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (s.len == 0)
        return 0;
    const unsigned char *bytes = (const unsigned char *)s.ptr;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    const size_t len = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || len > s.len)
        return 0;
    uint32_t c = bytes[0] & (0x7FU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        c = c << 6 | (bytes[i] & 0x3FU);
    }
    if (c < smallest[len] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF))
        return 0;
    *character = c;
    return len;
}

size_t text_encode(uint32_t character, char out[static 4])
{
    static const uint32_t lead[] = {[2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    const size_t len = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)(lead[len] | character);
    return len;
}

bool text_is_utf8(struct str s)
{
    uint32_t c = 0;
    for (size_t at = 0, len = 0; at < s.len; at += len) {
        len = (unsigned char)s.ptr[at] < 0x80 ? 1 : text_decode(str_skip(s, at), &c);
        if (len == 0)
            return false;
    }
    return true;
}

struct str text_prefix(struct str s, size_t max_len)
{
    size_t end = max_len;
    while (end < s.len && end > 0 && max_len - end < 3 && (s.ptr[end] & 0xC0) == 0x80)
        end--;
    return str_slice(s, 0, end);
}

struct str text_sentence(struct str clause, const char *stop, char *room)
{
    const char *end = stpcpy(mempcpy(room, clause.ptr, clause.len), stop);
    room[0] = (char)toupper((unsigned char)room[0]);
    return (struct str){room, (size_t)(end - room)};
}

bool text_has_control(struct str s)
{
    const unsigned char *bytes = (const unsigned char *)s.ptr;
    for (size_t i = 0; i < s.len; i++)
        if (bytes[i] < 0x20 || bytes[i] == 0x7F ||
            (i > 0 && bytes[i - 1] == 0xC2 && bytes[i] < 0xA0))
            return true;
    return false;
}

bool text_is_hidden(uint32_t character)
{
    /* Unicode's controls, format characters, separators and default-ignorable code points. */
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x0000, 0x001F},   {0x007F, 0x00A0},   {0x00AD, 0x00AD},   {0x034F, 0x034F},
        {0x061C, 0x061C},   {0x115F, 0x1160},   {0x1680, 0x1680},   {0x17B4, 0x17B5},
        {0x180B, 0x180F},   {0x2000, 0x200F},   {0x2028, 0x202F},   {0x205F, 0x206F},
        {0x2800, 0x2800},   {0x3000, 0x3000},   {0x3164, 0x3164},   {0xFE00, 0xFE0F},
        {0xFEFF, 0xFEFF},   {0xFFA0, 0xFFA0},   {0xFFF0, 0xFFFC},   {0x13430, 0x1343F},
        {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF},
    };
    for (size_t i = 0; i < ARRAY_LEN(ranges) && ranges[i].first <= character; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

void text_add_visible(struct buf *out, struct str s, enum text_lines lines)
{
    while (s.len) {
        uint32_t c = 0;
        const size_t len = text_decode(s, &c);
        const bool layout = c == '\n' || c == '\t';
        if (len == 0)
            buf_printf(out, "\\x%02X", (unsigned char)s.ptr[0]);
        else if (!text_is_hidden(c) || (layout && lines == TEXT_KEEP_LINES))
            buf_add(out, str_slice(s, 0, len));
        else if (layout)
            buf_add_text(out, c == '\n' ? "\\n" : "\\t");
        else
            buf_printf(out, "\\u{%X}", c);
        s = str_skip(s, len ? len : 1);
    }
}

void text_print(struct str s, enum text_lines lines)
{
    CLEANUP(buf_release) struct buf visible = buf_with_limit(SIZE_MAX / 2);
    text_add_visible(&visible, s, lines);
    struct error err = {0};
    struct str text = {0};
    if (buf_finish(&visible, &text, &err))
        fwrite(text.ptr, 1, text.len, stdout);
    else
        printf("(not shown: %s)", err.text);
}
