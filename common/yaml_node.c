#include "common/yaml_node.h"
#include "common/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_WORDS = 64 };

void node_add_place(const struct node *node, struct error *err)
{
    error_add_context(err, "%s:%zu:%zu", node->file, node->line, node->column);
}

bool node_fail_unknown(const struct node *node, const char *what, struct str_list known,
                       struct error *err)
{
    const struct str closest = str_closest(node->text, known);
    if (closest.len)
        return node_fail(node, err, "unknown %s \"%.*s\"; did you mean \"%.*s\"?", what,
                         STR_ARG(node->text), STR_ARG(closest));
    /* In {reason: Stop, and think} the comma ends the text, and the rest reads as a key. */
    const bool is_prose = !node->quoted && str_has(node->text, ' ') && strcmp(what, "key") == 0;
    node_fail(node, err, "unknown %s \"%.*s\"%s; %s", what, STR_ARG(node->text),
              is_prose ? " (put text that has a comma in single quotes)" : "",
              known.count ? "expected one of:" : "none is possible here");
    for (size_t i = 0; i < known.count; i++)
        error_set(err, ERR_INVALID, "%s%s %.*s", err->text, i ? "," : "", STR_ARG(known.items[i]));
    return false;
}

const struct node *node_first(const struct node *parent)
{
    return parent ? parent->first : NULL;
}

const struct node *node_get(const struct node *map, const char *key)
{
    const struct str wanted = str_from(key);
    NODE_EACH (value, map)
        if (value->key && str_equal(value->key->text, wanted))
            return value;
    return NULL;
}

bool node_expect(const struct node *node, enum node_kind kind, struct error *err)
{
    static const char *const names[] = {
        [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAP] = "keys with values",
    };
    if (node->kind == kind)
        return true;
    const bool nothing = node->kind == NODE_SCALAR && node->text.len == 0;
    return node_fail(node, err, "%s%sexpected %s, found %s%s", node->key ? node->key->text.ptr : "",
                     node->key ? ": " : "", names[kind], nothing ? "nothing" : names[node->kind],
                     kind == NODE_SCALAR ? "; put text that starts with [ or { in single quotes"
                                         : "");
}

bool node_require(const struct node *map, const char *key, const struct node **out,
                  struct error *err)
{
    if (!node_expect(map, NODE_MAP, err))
        return false;
    *out = node_get(map, key);
    return *out || node_fail(map, err, "the key \"%s\" is missing; add it here", key);
}

static struct str_list split_words(const char *text, struct str words[static MAX_WORDS])
{
    size_t count = 0;
    for (struct str rest = str_from(text); rest.len; count++) {
        REQUIRE(count < MAX_WORDS);
        str_cut(rest, ' ', &words[count], &rest);
    }
    return (struct str_list){words, count};
}

bool node_expect_keys(const struct node *map, const char *keys, struct error *err)
{
    if (!node_expect(map, NODE_MAP, err))
        return false;
    struct str words[MAX_WORDS];
    const struct str_list known = split_words(keys, words);
    NODE_EACH (value, map)
        if (!str_list_has(known, value->key->text))
            return node_fail_unknown(value->key, "key", known, err);
    return true;
}

bool node_text(const struct node *node, struct str *out, struct error *err)
{
    if (!node)
        return true;
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    if (node->text.len == 0 && !node->quoted)
        return node_fail(node, err, "a value is missing; if it starts with #, put it in quotes");
    *out = node->text;
    return true;
}

bool node_bool(const struct node *node, bool *out, struct error *err)
{
    struct str text = {0};
    if (!node || !node_text(node, &text, err))
        return !node;
    if (!str_is(text, "true") && !str_is(text, "false"))
        return node_fail(node, err, "expected true or false, found \"%s\"", text.ptr);
    *out = str_is(text, "true");
    return true;
}

bool node_int(const struct node *node, int64_t min, int64_t max, int64_t *out, struct error *err)
{
    struct str text = {0};
    if (!node || !node_text(node, &text, err))
        return !node;
    int64_t value = 0;
    if (!str_to_int(text, &value) || value < min || value > max)
        return node_fail(node, err,
                         "expected a whole number from %" PRId64 " to %" PRId64 ", found \"%s\"",
                         min, max, text.ptr);
    *out = value;
    return true;
}

bool node_count(const struct node *node, int64_t *out, struct error *err)
{
    return node_int(node, 1, INT32_MAX, out, err);
}

bool node_duration(const struct node *node, int64_t *ms, struct error *err)
{
    struct str text = {0};
    if (!node || !node_text(node, &text, err))
        return !node;
    return clock_parse_span(text, ms, err) || node_blame(node, err);
}

bool node_size(const struct node *node, int64_t *bytes, struct error *err)
{
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"B", 1},     {"KiB", 1 << 10}, {"MiB", 1 << 20},  {"GiB", 1 << 30},
                 {"kB", 1000}, {"MB", 1000000},  {"GB", 1000000000}};
    struct str text = {0};
    if (!node || !node_text(node, &text, err))
        return !node;
    size_t digits = 0;
    while (digits < text.len && isdigit((unsigned char)text.ptr[digits]))
        digits++;
    int64_t count = 0;
    if (str_to_int(str_slice(text, 0, digits), &count) && count > 0)
        for (size_t i = 0; i < ARRAY_LEN(units); i++)
            if (str_is_caseless(str_trim(str_skip(text, digits)), units[i].name) &&
                !__builtin_mul_overflow(count, units[i].bytes, bytes))
                return true;
    return node_fail(node, err, "expected a size such as 64KiB, 256MiB or 1GiB, found \"%s\"",
                     text.ptr);
}

bool node_choice(const struct node *node, const char *what, const char *choices, int *out,
                 struct error *err)
{
    struct str text = {0};
    if (!node || !node_text(node, &text, err))
        return !node;
    struct str words[MAX_WORDS];
    const struct str_list known = split_words(choices, words);
    for (size_t i = 0; i < known.count; i++) {
        if (str_equal(known.items[i], text)) {
            *out = (int)i;
            return true;
        }
    }
    return node_fail_unknown(node, what, known, err);
}

bool node_texts(struct arena *arena, const struct node *node, struct str_list *out,
                struct error *err)
{
    if (!node)
        return true;
    const bool is_list = node->kind == NODE_LIST;
    const size_t count = is_list ? node->count : 1;
    struct str *texts = ARENA_NEW(arena, struct str, count, err);
    if (!texts)
        return false;
    const struct node *item = is_list ? node->first : node;
    for (size_t i = 0; i < count; i++, item = item->next)
        if (!node_text(item, &texts[i], err))
            return false;
    *out = (struct str_list){texts, count};
    return true;
}
