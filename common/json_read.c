#include "common/json.h"
#include "common/json_plain.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_KEYS = 16 };

struct reader {
    struct arena *arena;
    struct str text;
    /* Of the text. Each string and number is left where it stands there, and ended by a NUL. */
    char *copy;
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

/* Returns the byte that follows them, as peek() does. */
static inline int skip_blanks(struct reader *r)
{
    int c = peek(r);
    for (; c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = peek(r))
        r->at++;
    return c;
}

static inline bool take_after_blanks(struct reader *r, char c)
{
    const bool found = skip_blanks(r) == c;
    r->at += found;
    return found;
}

static struct str end_text(const struct reader *r, size_t start, size_t len)
{
    r->copy[start + len] = '\0';
    return (struct str){r->copy + start, len};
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
    *out = end_text(r, start, r->at - start);
    return true;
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

/* Goes on with a string that is plain from `start` up to here. Decoding never makes it longer. */
__attribute__((noinline)) static bool decode_string(struct reader *r, size_t start, struct str *out)
{
    char *decoded = r->copy + start;
    size_t len = r->at - start;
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
        const struct str rest = {r->text.ptr + r->at, r->text.len - r->at};
        const size_t count = json_plain_run(rest) ?: text_decode(rest, &character);
        if (count == 0)
            return refuse(r, "the text is not UTF-8");
        memcpy(decoded + len, rest.ptr, count);
        len += count;
        r->at += count;
    }
    *out = end_text(r, start, len);
    return true;
}

/* What follows the opening quote. */
static bool read_string(struct reader *r, struct str *out)
{
    const size_t start = r->at;
    const size_t len = json_plain_run((struct str){r->text.ptr + start, r->text.len - start});
    r->at += len;
    if (!take(r, '"'))
        return decode_string(r, start, out);
    *out = end_text(r, start, len);
    return true;
}

static bool read_key(struct reader *r, struct str *out)
{
    if (!take_after_blanks(r, '"'))
        return refuse(r, "expected a key in double quotes, and no comma after the last member");
    const size_t start = r->at;
    if (!read_string(r, out))
        return false;
    const bool had_escape = out->len != r->at - 1 - start;
    if (had_escape && str_has(*out, '\0'))
        return refuse(r, "a key holds a NUL character");
    return take_after_blanks(r, ':') || refuse(r, "expected ':' after a key");
}

static int compare_keys(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static bool has_equal_keys(const struct json *object)
{
    for (const struct json *a = object->first; a; a = a->next)
        for (const struct json *b = a->next; b; b = b->next)
            if (a->key.len == b->key.len && str_equal(a->key, b->key))
                return true;
    return false;
}

static bool check_keys_differ(const struct reader *r, const struct json *object)
{
    if (object->count <= FEW_KEYS && !has_equal_keys(object))
        return true;
    struct str *keys = ARENA_NEW(r->arena, struct str, object->count, r->err);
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
    if (take_after_blanks(r, closer))
        return true;

    r->depth++;
    struct json **link = &parent->first;
    do {
        struct json *child = *link = ARENA_NEW(r->arena, struct json, 1, r->err);
        if (!child || (is_object && !read_key(r, &child->key)) || !read_value(r, child))
            return false;
        link = &child->next;
        parent->count++;
    } while (take_after_blanks(r, ','));
    r->depth--;

    if (!take(r, closer))
        return refuse(r, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return !is_object || check_keys_differ(r, parent);
}

// NOLINTNEXTLINE(misc-no-recursion): max_depth bounds it
static bool read_value(struct reader *r, struct json *value)
{
    const int c = skip_blanks(r);
    if (take(r, '"')) {
        value->type = JSON_STRING;
        return read_string(r, &value->text);
    }
    if (take(r, '{') || take(r, '['))
        return read_children(r, value, c == '{' ? JSON_OBJECT : JSON_ARRAY);
    if (c == 'n' && take_word(r, STR("null")))
        return true;
    value->truth = c == 't' && take_word(r, STR("true"));
    if (value->truth || (c == 'f' && take_word(r, STR("false")))) {
        value->type = JSON_BOOL;
        return true;
    }
    value->type = JSON_NUMBER;
    return read_number(r, &value->text);
}

bool json_parse(struct arena *arena, struct str text, int max_depth, const struct json **out,
                struct error *err)
{
    struct str copy;
    struct json *root = ARENA_NEW(arena, struct json, 1, err);
    if (!root || !arena_copy(arena, text, &copy, err))
        return false;
    struct reader r = {arena, text, (char *)copy.ptr, .max_depth = max_depth, .err = err};
    if (!read_value(&r, root))
        return false;
    if (skip_blanks(&r) >= 0)
        return refuse(&r, "more text follows the value");
    *out = root;
    return true;
}
