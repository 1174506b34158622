#include "warden/authoring/yaml_write.h"

#include "common/text.h"

#include <ctype.h>
#include <string.h>

enum { FULL_LINE_BYTES = 84 };

static bool is_word(struct str text)
{
    return str_is_name(text, "_./-", SIZE_MAX) && !str_is(text, "-");
}

/* Other readers take some words for numbers, booleans or null. */
static bool is_plain_string(struct str text)
{
    static const char *const special[] = {"y",   "n",    "yes",   "no",  "on",
                                          "off", "true", "false", "null"};
    for (size_t i = 0; i < ARRAY_LEN(special); i++)
        if (str_is_caseless(text, special[i]))
            return false;
    return is_word(text) && (isalpha((unsigned char)text.ptr[0]) || text.ptr[0] == '/');
}

/* The length of the first character, and whether it has to be written as an escape. */
static size_t next_character(struct str text, uint32_t *character, bool *escaped)
{
    const size_t len = text_decode(text, character);
    if (len == 0)
        *character = 0xFFFD;
    *escaped = text_is_hidden(*character) || (*character >= 0xFFFD && *character <= 0xFFFF);
    return len > 0 ? len : 1;
}

static bool needs_escapes(struct str text)
{
    uint32_t character = 0;
    bool escaped = false;
    while (text.len > 0 && !escaped)
        text = str_skip(text, next_character(text, &character, &escaped));
    return escaped;
}

static void add_double_quoted(struct buf *out, struct str text)
{
    buf_add_byte(out, '"');
    while (text.len > 0) {
        uint32_t character = 0;
        bool escaped = false;
        const size_t len = next_character(text, &character, &escaped);
        if (character == '\n')
            buf_add_text(out, "\\n");
        else if (escaped)
            buf_printf(out, character > 0xFFFF ? "\\U%08X" : "\\u%04X", character);
        else if (character == '"' || character == '\\')
            buf_printf(out, "\\%c", (int)character);
        else
            buf_add(out, str_slice(text, 0, len));
        text = str_skip(text, len);
    }
    buf_add_byte(out, '"');
}

static void add_single_quoted(struct buf *out, struct str text)
{
    buf_add_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\'')
            buf_add_byte(out, '\'');
        buf_add_byte(out, text.ptr[i]);
    }
    buf_add_byte(out, '\'');
}

void yaml_add_text(struct buf *out, struct str text)
{
    if (is_plain_string(text))
        buf_add(out, text);
    else if (needs_escapes(text))
        add_double_quoted(out, text);
    else
        add_single_quoted(out, text);
}

void yaml_add_texts(struct buf *out, struct str_list texts)
{
    buf_add_byte(out, '[');
    for (size_t i = 0; i < texts.count; i++) {
        yaml_separate_wrapping(out, 8);
        yaml_add_text(out, texts.items[i]);
    }
    buf_add_byte(out, ']');
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
void yaml_add_node(struct buf *out, const struct node *node)
{
    if (node->kind == NODE_SCALAR) {
        if (!node->quoted && ((node->text.len == 0 && node->key) || is_word(node->text)))
            buf_add(out, node->text);
        else
            yaml_add_text(out, node->text);
        return;
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '{' : '[');
    NODE_EACH (child, node) {
        yaml_separate(out);
        if (node->kind == NODE_MAP) {
            yaml_add_text(out, child->key->text);
            buf_add_text(out, ": ");
        }
        yaml_add_node(out, child);
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '}' : ']');
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
void yaml_add_json(struct buf *out, const struct json *json)
{
    if (json->type == JSON_STRING) {
        yaml_add_text(out, json->text);
    } else if (json->type == JSON_NUMBER) {
        buf_add(out, json->text);
    } else if (json->type == JSON_BOOL || json->type == JSON_NULL) {
        buf_add_text(out, json->type == JSON_NULL ? "null" : json->truth ? "true" : "false");
    } else {
        buf_add_byte(out, json->type == JSON_OBJECT ? '{' : '[');
        JSON_EACH (part, json) {
            yaml_separate(out);
            if (json->type == JSON_OBJECT) {
                yaml_add_text(out, part->key);
                buf_add_text(out, ": ");
            }
            yaml_add_json(out, part);
        }
        buf_add_byte(out, json->type == JSON_OBJECT ? '}' : ']');
    }
}

size_t yaml_add_comment_character(struct buf *out, struct str text)
{
    uint32_t character = 0;
    const size_t len = text_decode(text, &character);
    if (character == 0xFFFE || character == 0xFFFF) /* YAML refuses these, in a comment too */
        buf_printf(out, "\\u{%X}", character);
    else
        text_add_visible(out, str_slice(text, 0, len ?: 1), TEXT_ONE_LINE);
    return len ?: 1;
}

static bool is_at_first_item(const struct buf *out)
{
    return out->len == 0 || out->ptr[out->len - 1] == '{' || out->ptr[out->len - 1] == '[';
}

void yaml_separate(struct buf *out)
{
    if (!is_at_first_item(out))
        buf_add_text(out, ", ");
}

void yaml_separate_wrapping(struct buf *out, int indent)
{
    if (!is_at_first_item(out) && out->len > FULL_LINE_BYTES &&
        !memchr(out->ptr + out->len - FULL_LINE_BYTES, '\n', FULL_LINE_BYTES))
        buf_printf(out, ",\n%*s", indent, "");
    else
        yaml_separate(out);
}
