#include "common/mime.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/text.h"

#include <time.h>

enum {
    LINE_BYTES = 76,
    WORD_BYTES = 39, /* of text, which fill such a line as an encoded word after "Subject:" */
};

void mime_add_date(struct buf *out, int64_t ms)
{
    const time_t seconds = ms / SECOND_MS;
    struct tm utc;
    char date[64] = "";
    if (gmtime_r(&seconds, &utc)) /* the names are English, since we never set a locale */
        strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S +0000", &utc);
    buf_printf(out, "Date: %s\r\n", date);
}

static bool is_visible(char byte)
{
    return byte > ' ' && byte <= '~';
}

/* Whether a reader would get the same text back from it, as it is. */
static bool is_plain_subject(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_visible(text.ptr[i]) && text.ptr[i] != ' ')
            return false;
    return text.len <= LINE_BYTES - STR("Subject: ").len && str_trim(text).len == text.len &&
           str_find(text, STR("=?")) == text.len;
}

void mime_add_subject(struct buf *out, struct str text)
{
    if (is_plain_subject(text)) {
        buf_printf(out, "Subject: %.*s\r\n", STR_ARG(text));
        return;
    }
    buf_add_text(out, "Subject:");
    while (text.len > 0) {
        const struct str word = text_prefix(text, WORD_BYTES);
        buf_add_text(out, " =?UTF-8?B?");
        digest_add_base64(out, word);
        buf_add_text(out, "?=\r\n");
        text = str_skip(text, word.len);
    }
}

static void add_quoted_line(struct buf *out, struct str line)
{
    size_t column = 0;
    for (size_t i = 0; i < line.len; i++) {
        const char byte = line.ptr[i];
        if (column + STR("=XX=").len > LINE_BYTES) {
            buf_add_text(out, "=\r\n");
            column = 0;
        }
        /* Relays drop a blank at the end of a line, and a dot at its start means something. */
        const bool is_plain = byte == ' ' || byte == '\t'
                                  ? i + 1 < line.len
                                  : is_visible(byte) && byte != '=' && (byte != '.' || column > 0);
        if (is_plain)
            buf_add_byte(out, byte);
        else
            buf_printf(out, "=%02X", (unsigned char)byte);
        column += is_plain ? 1 : 3;
    }
    buf_add_text(out, "\r\n");
}

void mime_add_body(struct buf *out, struct str text)
{
    buf_add_text(out, "MIME-Version: 1.0\r\n"
                      "Content-Type: text/plain; charset=utf-8\r\n"
                      "Content-Transfer-Encoding: quoted-printable\r\n"
                      "\r\n");
    while (text.len > 0) {
        struct str line;
        if (str_cut(text, '\n', &line, &text) && str_ends(line, STR("\r")))
            line.len--;
        add_quoted_line(out, line);
    }
}
