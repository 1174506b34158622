#include "executor/filter/private_keys.h"

enum {
    LINE_LEAST = 40,   /* base64 in a row that makes a line of a key */
    NARROW_LEAST = 16, /* the same, where the line holds nothing else */
    GAP_MOST = 200,    /* between two lines: prefixes, and the headers of an encrypted key */
};

struct armour {
    size_t from, to;
    bool begins;
};

/* With the backslash, for a key in a JSON string. */
static bool is_body(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '/' && byte <= '9') || byte == '+' || byte == '=' || byte == '\\';
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* The next line like "-----BEGIN RSA PRIVATE KEY-----". */
static bool find_armour(struct str text, size_t from, struct armour *out)
{
    const struct str words = STR("PRIVATE KEY");
    for (size_t at; (at = from + str_find(str_skip(text, from), words)) < text.len;) {
        size_t start = at, end = at + words.len;
        while (start > from && at - start < 40 && text.ptr[start - 1] != '-')
            start--;
        const struct str label = str_slice(text, start, at);
        const size_t after_dashes = start;
        while (start > from && after_dashes - start < 5 && text.ptr[start - 1] == '-')
            start--;
        from = end;
        end += str_starts(str_skip(text, end), STR(" BLOCK")) ? strlen(" BLOCK") : 0;
        end += str_starts(str_skip(text, end), STR(" -")) ? 1 : 0;
        for (int dashes = 0; dashes < 5 && end < text.len && text.ptr[end] == '-'; dashes++)
            end++;
        *out = (struct armour){start, end, str_starts(str_trim(label), STR("BEGIN"))};
        if (start < after_dashes && (out->begins || str_starts(str_trim(label), STR("END"))))
            return true;
    }
    return false;
}

/* Where the last full line ends, of those that follow `from`; or `from` if none does. */
static size_t walk_forward(struct str text, size_t from)
{
    size_t run = 0;
    for (size_t at = from; at < text.len && at - run - from <= GAP_MOST; at++) {
        run = is_body(text.ptr[at]) ? run + 1 : 0;
        if (run >= LINE_LEAST) {
            while (at < text.len && is_body(text.ptr[at]))
                at++;
            from = at;
            run = 0;
        }
    }
    return from;
}

static size_t walk_back(struct str text, size_t floor, size_t to)
{
    size_t run = 0;
    for (size_t at = to; at > floor && to - at - run <= GAP_MOST; at--) {
        run = is_body(text.ptr[at - 1]) ? run + 1 : 0;
        if (run >= LINE_LEAST) {
            while (at > floor && is_body(text.ptr[at - 1]))
                at--;
            to = at;
            run = 0;
            if (at == floor)
                break;
        }
    }
    return to;
}

/* Past lines that are shorter but hold only base64: the last one, or where a key was cut off. */
static size_t past_short_lines(struct str text, size_t from)
{
    for (;;) {
        size_t at = from;
        while (at < text.len && at - from < GAP_MOST && is_blank(text.ptr[at]))
            at++;
        const size_t start = at;
        while (at < text.len && is_body(text.ptr[at]))
            at++;
        if (at == start || (at < text.len && text.ptr[at] != '\n' && text.ptr[at] != '\r'))
            return from;
        if (at - start < NARROW_LEAST)
            return at;
        from = at;
    }
}

/* Before a short first line, which is left where the start of a key was cut off. */
static size_t before_short_line(struct str text, size_t floor, size_t to)
{
    size_t at = to;
    while (at > floor && to - at < GAP_MOST && is_blank(text.ptr[at - 1]))
        at--;
    const size_t end = at;
    while (at > floor && is_body(text.ptr[at - 1]))
        at--;
    return at < end && (at == 0 || text.ptr[at - 1] == '\n') ? at : to;
}

/* Marks from `start`, if a body follows `from`. `next` is the armour line after it, or NULL.
 * Returns where the key ends. */
static size_t mark_body(struct window *window, size_t start, size_t from, const struct armour *next,
                        size_t *open)
{
    const struct str text = str_slice(window_text(window), 0, next ? next->from : window->len);
    const size_t last = walk_forward(text, from);
    size_t end = past_short_lines(text, last);
    if (end == from && start < from)
        return from;
    const bool closed = next && !next->begins && next->from - end <= GAP_MOST;
    end = closed ? next->to : end;
    *open = closed ? 0 : last;
    window_mark(window, start, end);
    return end;
}

void private_keys_mark(struct window *window, size_t *open)
{
    const struct str text = window_text(window);
    struct armour line = {0}, next = {0};
    size_t done = 0;
    if (*open)
        mark_body(window, *open, *open, find_armour(text, *open, &next) ? &next : NULL, open);
    for (bool more = find_armour(text, 0, &next); more;) {
        line = next;
        more = find_armour(text, line.to, &next);
        if (line.begins) {
            done = mark_body(window, line.from, line.to, more ? &next : NULL, open);
        } else if (line.to > done) {
            const size_t start = before_short_line(text, done, walk_back(text, done, line.from));
            if (start < line.from && !window->marks[line.from])
                window_mark(window, start, line.to);
            done = line.to;
        }
    }
}
