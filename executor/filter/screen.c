#include "executor/filter/screen.h"

#include "common/text.h"
#include "executor/filter/scrub.h"

#include <string.h>

enum { BEL = 0x07, ESC = 0x1B, DEL = 0x7F };

/* Cursor keys, wrapping, the cursor, the other screen, mouse, focus, pasting and whole frames. */
static const struct mode {
    const char *number;
    bool is_on_in_shell;
} modes[] = {
    {"2026", false}, {"1", false},    {"7", true},     {"12", false},   {"25", true},
    {"47", false},   {"1000", false}, {"1002", false}, {"1003", false}, {"1004", false},
    {"1006", false}, {"1007", false}, {"1047", false}, {"1049", false}, {"2004", false},
};

static struct str held(const struct screen *screen)
{
    return screen->len > sizeof screen->held ? STR("") : (struct str){screen->held, screen->len};
}

static void hold(struct screen *screen, unsigned char byte)
{
    if (screen->len < sizeof screen->held)
        screen->held[screen->len] = (char)byte;
    screen->len += screen->len <= sizeof screen->held;
}

static void put_mode(struct buf *out, const struct mode *mode, bool is_on)
{
    buf_printf(out, "\033[?%s%c", mode->number, is_on ? 'h' : 'l');
}

static void set_modes(struct screen *screen, struct str numbers, bool is_on, struct buf *out)
{
    for (struct str number; numbers.len;) {
        str_cut(numbers, ';', &number, &numbers);
        for (size_t i = 0; i < ARRAY_LEN(modes); i++) {
            if (!str_is(number, modes[i].number))
                continue;
            screen->changed_modes &= ~(1U << i);
            screen->changed_modes |= (uint32_t)(is_on != modes[i].is_on_in_shell) << i;
            put_mode(out, &modes[i], is_on);
        }
    }
}

static bool are_numbers(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < '0' || text.ptr[i] > ';')
            return false;
    return true;
}

/* What is held is all after "ESC [". */
static void end_csi(struct screen *screen, struct buf *out)
{
    const struct str all = held(screen);
    if (!all.len)
        return;
    const char final = all.ptr[all.len - 1];
    const struct str parameters = str_slice(all, 0, all.len - 1);
    const bool draws = are_numbers(parameters) && strchr("@ABCDEFGHIJKLMPSTXZ`abdefmrsu", final);
    const bool shapes_cursor =
        str_ends(all, STR(" q")) && all.len <= 3 && are_numbers(str_slice(all, 0, all.len - 2));
    if (str_starts(all, STR("?")) && (final == 'h' || final == 'l'))
        set_modes(screen, str_skip(parameters, 1), final == 'h', out);
    else if (draws || shapes_cursor || str_is_among(all, "6n c 0c"))
        buf_printf(out, "\033[%.*s", STR_ARG(all));
    screen->has_region |= draws && final == 'r';
}

static void take_in_escape(struct screen *screen, unsigned char byte, struct buf *out)
{
    if (!screen->len && byte == '[') {
        screen->state = SCREEN_CSI;
        return;
    }
    if (!screen->len && strchr("]PX^_k", byte))
        screen->state = SCREEN_STRING;
    hold(screen, byte);
    if (screen->state == SCREEN_STRING || byte < '0')
        return;
    screen->state = SCREEN_TEXT;
    if (held(screen).len && str_is_among(held(screen), "7 8 D E M = > (B (0"))
        buf_printf(out, "\033%.*s", STR_ARG(held(screen)));
}

/* False if the byte ends it, and has yet to be dealt with. */
static bool take_in_sequence(struct screen *screen, unsigned char byte, struct buf *out)
{
    if (byte < ' ' || (byte >= DEL && screen->state != SCREEN_STRING)) {
        if (screen->state == SCREEN_STRING && held(screen).len &&
            str_is_among(held(screen), "]10;? ]11;?"))
            buf_printf(out, "\033%.*s\033\\", STR_ARG(held(screen)));
        screen->state = SCREEN_TEXT;
        return byte == BEL;
    }
    if (screen->state == SCREEN_ESCAPE) {
        take_in_escape(screen, byte, out);
        return true;
    }
    hold(screen, byte);
    if (screen->state == SCREEN_CSI && byte >= '@') {
        screen->state = SCREEN_TEXT;
        end_csi(screen, out);
    }
    return true;
}

/* The same for a character of several bytes. */
static bool take_in_character(struct screen *screen, unsigned char byte, bool is_marked,
                              struct buf *out)
{
    const unsigned char lead = (unsigned char)screen->held[0];
    const size_t len = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    const bool continues = (byte & 0xC0) == 0x80;
    if (continues)
        hold(screen, byte);
    if (continues && screen->len < len)
        return true;
    screen->state = SCREEN_TEXT;
    if (text_decode(held(screen), &(uint32_t){0}) != screen->len)
        buf_add(out, SCRUB_REPLACEMENT);
    else if (!text_has_control(held(screen)))
        buf_add(out, is_marked ? STR("*") : held(screen));
    return continues;
}

static void take(struct screen *screen, unsigned char byte, bool is_marked, struct buf *out)
{
    if (screen->state == SCREEN_CHARACTER
            ? take_in_character(screen, byte, is_marked, out)
            : screen->state != SCREEN_TEXT && take_in_sequence(screen, byte, out))
        return;
    screen->len = 0;
    if (byte == ESC) {
        screen->state = SCREEN_ESCAPE;
    } else if (byte >= 0xC2 && byte <= 0xF4) {
        screen->state = SCREEN_CHARACTER;
        hold(screen, byte);
    } else if (byte > DEL) {
        buf_add(out, SCRUB_REPLACEMENT);
    } else if (byte >= ' ' && byte < DEL) {
        buf_add_byte(out, (char)(is_marked ? '*' : byte));
    } else if (byte >= BEL && byte <= '\r') {
        buf_add_byte(out, (char)byte);
    }
}

void screen_add(struct screen *screen, struct marked in, struct buf *out)
{
    for (size_t i = 0; i < in.bytes.len; i++)
        take(screen, (unsigned char)in.bytes.ptr[i], in.marks[i], out);
}

void screen_end(const struct screen *screen, struct buf *out)
{
    /* Only what has changed: leaving the other screen, or a region, also moves the cursor. */
    for (size_t i = 0; i < ARRAY_LEN(modes); i++)
        if (screen->changed_modes & (1U << i))
            put_mode(out, &modes[i], modes[i].is_on_in_shell);
    if (screen->has_region)
        buf_add_text(out, "\0337\033[r\0338");
    /* Plain text, letters, keypad and cursor, and nothing of the program's below the cursor. */
    buf_add_text(out, "\033[m\033(B\033>\033[0 q\033[J");
}
