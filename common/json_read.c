#include "common/json.h"
#include "common/json_plain.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct arena *arena;
    struct str text;
    size_t at;
    int depth, max_depth;
    struct error *err;
};

static bool refuse(const struct reader *r, const char *what)
{
    if (r->at >= r->text.len)
        return fail(r->err, ERR_INVALID, "the JSON ends too early (%s)", what);
    return fail(r->err, ERR_INVALID, "bad JSON at byte %zu: %s", r->at, what);
}

static int peek(const struct reader *r)
{
    return r->at < r->text.len ? (unsigned char)r->text.ptr[r->at] : -1;
}

static bool take(struct reader *r, char c)
{
    const bool found = peek(r) == c;
    r->at += found;
    return found;
}

static bool take_word(struct reader *r, struct str word)
{
    const bool found = str_starts(str_skip(r->text, r->at), word);
    r->at += found ? word.len : 0;
    return found;
}

static bool take_digits(struct reader *r)
{
    const size_t start = r->at;
    while (isdigit(peek(r)))
        r->at++;
    return r->at > start;
}

static void skip_blanks(struct reader *r)
{
    for (int c = peek(r); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = peek(r))
        r->at++;
}

static bool read_number(struct reader *r, struct str *out)
{
    const size_t start = r->at;
    take(r, '-');
    if (!take(r, '0') && !take_digits(r))
        return refuse(r, "expected a value");
    if (take(r, '.') && !take_digits(r))
        return refuse(r, "expected a digit after the point");
    if (take(r, 'e') || take(r, 'E')) {
        if (!take(r, '+'))
            take(r, '-');
        if (!take_digits(r))
            return refuse(r, "expected a digit in the exponent");
    }
    return arena_copy(r->arena, str_slice(r->text, start, r->at), out, r->err);
}

static bool read_hex4(struct reader *r, uint32_t *out)
{
    *out = 0;
    for (int i = 0; i < 4; i++, r->at++) {
        const int c = peek(r);
        if (!isxdigit(c))
            return refuse(r, "expected four hex digits after \\u");
        *out = *out << 4 | (uint32_t)(isdigit(c) ? c - '0' : tolower(c) - 'a' + 10);
    }
    return true;
}

/* What follows a backslash. */
static bool read_escape(struct reader *r, uint32_t *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const unsigned char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = peek(r) > 0 ? strchr(letters, peek(r)) : NULL;
    if (letter) {
        r->at++;
        *out = meanings[letter - letters];
        return true;
    }
    if (!take(r, 'u'))
        return refuse(r, "unknown escape; write a backslash as \\\\");
    if (!read_hex4(r, out))
        return false;
    if (*out < 0xD800 || *out > 0xDFFF)
        return true;

    uint32_t low = 0;
    if (*out > 0xDBFF || !take_word(r, STR("\\u")) || !read_hex4(r, &low) || low < 0xDC00 ||
        low > 0xDFFF)
        return refuse(r, "a lone surrogate is no character");
    *out = 0x10000 + ((*out - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

/* What follows the opening quote. Decoding never makes it longer. */
static bool read_string(struct reader *r, struct str *out)
{
    const struct str rest = {r->text.ptr + r->at, r->text.len - r->at};
    size_t len = json_plain_run(rest);
    size_t end = r->at + len;
    while (end < r->text.len && r->text.ptr[end] != '"')
        end += r->text.ptr[end] == '\\' ? 2 : 1;
    char *decoded = arena_alloc(r->arena, end - r->at + 1, 1, r->err);
    if (!decoded)
        return false;

    memcpy(decoded, rest.ptr, len);
    r->at += len;
    while (!take(r, '"')) {
        const int c = peek(r);
        uint32_t character = 0;
        if (c < 0)
            return refuse(r, "a string is not closed");
        if (c < 0x20)
            return refuse(r, "a control character in a string must be escaped, as \\n is");
        if (take(r, '\\')) {
            if (!read_escape(r, &character))
                return false;
            char bytes[4];
            const size_t count = text_encode(character, bytes);
            memcpy(decoded + len, bytes, count);
            len += count;
            continue;
        }
        size_t count = c < 0x80 ? 1 : text_decode(str_skip(r->text, r->at), &character);
        if (count == 0)
            return refuse(r, "the text is not UTF-8");
        while (count--)
            decoded[len++] = r->text.ptr[r->at++];
    }
    *out = (struct str){decoded, len};
    return true;
}

static bool read_key(struct reader *r, struct str *out)
{
    skip_blanks(r);
    if (!take(r, '"'))
        return refuse(r, "expected a key in double quotes, and no comma after the last member");
    if (!read_string(r, out))
        return false;
    if (str_has(*out, '\0'))
        return refuse(r, "a key holds a NUL character");
    skip_blanks(r);
    return take(r, ':') || refuse(r, "expected ':' after a key");
}

static int compare_keys(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static bool check_keys_differ(const struct reader *r, const struct json *object)
{
    struct str few[16];
    struct str *keys = object->count <= ARRAY_LEN(few)
                           ? few
                           : ARENA_NEW(r->arena, struct str, object->count, r->err);
    if (!keys)
        return false;
    size_t count = 0;
    JSON_EACH (member, object)
        keys[count++] = member->key;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (str_equal(keys[i - 1], keys[i]))
            return fail(r->err, ERR_INVALID, "the key \"%.*s\" appears twice in one JSON object",
                        STR_ARG(text_prefix(keys[i], 64)));
    return true;
}

static bool read_value(struct reader *r, struct json *value);

/* What follows the opening bracket. */
// NOLINTNEXTLINE(misc-no-recursion): max_depth bounds it
static bool read_children(struct reader *r, struct json *parent, enum json_type type)
{
    const bool is_object = type == JSON_OBJECT;
    const char closer = is_object ? '}' : ']';
    parent->type = type;
    if (r->depth >= r->max_depth)
        return fail(r->err, ERR_INVALID, "the JSON is nested more than %d deep", r->max_depth);
    skip_blanks(r);
    if (take(r, closer))
        return true;

    r->depth++;
    struct json **link = &parent->first;
    do {
        struct json *child = *link = ARENA_NEW(r->arena, struct json, 1, r->err);
        if (!child || (is_object && !read_key(r, &child->key)) || !read_value(r, child))
            return false;
        link = &child->next;
        parent->count++;
        skip_blanks(r);
    } while (take(r, ','));
    r->depth--;

    if (!take(r, closer))
        return refuse(r, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return !is_object || check_keys_differ(r, parent);
}

// NOLINTNEXTLINE(misc-no-recursion): max_depth bounds it
static bool read_value(struct reader *r, struct json *value)
{
    skip_blanks(r);
    if (take(r, '{'))
        return read_children(r, value, JSON_OBJECT);
    if (take(r, '['))
        return read_children(r, value, JSON_ARRAY);
    if (take(r, '"')) {
        value->type = JSON_STRING;
        return read_string(r, &value->text);
    }
    if (take_word(r, STR("null")))
        return true;
    value->truth = take_word(r, STR("true"));
    if (value->truth || take_word(r, STR("false"))) {
        value->type = JSON_BOOL;
        return true;
    }
    value->type = JSON_NUMBER;
    return read_number(r, &value->text);
}

bool json_parse(struct arena *arena, struct str text, int max_depth, const struct json **out,
                struct error *err)
{
    struct reader r = {.arena = arena, .text = text, .max_depth = max_depth, .err = err};
    struct json *root = ARENA_NEW(arena, struct json, 1, err);
    if (!root || !read_value(&r, root))
        return false;
    skip_blanks(&r);
    if (r.at < text.len)
        return refuse(&r, "more text follows the value");
    *out = root;
    return true;
}
