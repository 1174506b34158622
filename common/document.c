#include "common/document.h"

#include <errno.h>
#include <json-c/linkhash.h>
#include <json-c/printbuf.h>
#include <limits.h>
#include <stdlib.h>

/* The default hash waits for the kernel's random numbers, which a machine that has just booted may
 * lack. It guards against chosen keys, and those stay inside doc_value()'s text. */
__attribute__((constructor)) static void choose_hash(void)
{
    json_global_set_string_hash(JSON_C_STR_HASH_PERLLIKE);
}

static struct doc new_root(struct json_object *node, size_t limit)
{
    REQUIRE(limit <= INT_MAX); /* json-c counts in int */
    struct doc root = {malloc(sizeof *root.budget), node};
    if (root.budget)
        *root.budget = (struct buf){.limit = limit, .state = node ? BUF_OK : BUF_NO_MEMORY};
    return root;
}

struct doc doc_new_object(size_t limit)
{
    return new_root(json_object_new_object(), limit);
}

struct doc doc_new_array(size_t limit)
{
    return new_root(json_object_new_array(), limit);
}

void doc_release(struct doc *root)
{
    json_object_put(TAKE(root->node));
    free(TAKE(root->budget));
}

static const struct buf *budget_of(struct doc doc)
{
    static const struct buf none = {.state = BUF_NO_MEMORY};
    return doc.budget ? doc.budget : &none;
}

/* Counts the least that a value of `len` bytes adds to the text; doc_write() counts exactly. */
static bool reserve(struct doc parent, const char *key, size_t len)
{
    if (budget_of(parent)->state != BUF_OK)
        return false;
    parent.budget->len += str_from(key).len + len + 1;
    if (parent.budget->len > parent.budget->limit)
        parent.budget->state = BUF_OVER_LIMIT;
    return parent.budget->state == BUF_OK;
}

static struct doc attach(struct doc parent, const char *key, struct json_object *node)
{
    REQUIRE(json_object_is_type(parent.node, key ? json_type_object : json_type_array));
    if (!node || (key ? json_object_object_add(parent.node, key, node)
                      : json_object_array_add(parent.node, node)) != 0) {
        json_object_put(TAKE(node));
        parent.budget->state = BUF_NO_MEMORY;
    }
    return (struct doc){parent.budget, node};
}

struct doc doc_object(struct doc parent, const char *key)
{
    return reserve(parent, key, 2) ? attach(parent, key, json_object_new_object()) : parent;
}

struct doc doc_array(struct doc parent, const char *key)
{
    return reserve(parent, key, 2) ? attach(parent, key, json_object_new_array_ext(4)) : parent;
}

static struct json_object *add_bytes(struct doc parent, const char *key, struct str s)
{
    if (!reserve(parent, key, s.len))
        return NULL;
    return attach(parent, key, json_object_new_string_len(s.len ? s.ptr : "", (int)s.len)).node;
}

void doc_string(struct doc parent, const char *key, struct str value)
{
    add_bytes(parent, key, value);
}

void doc_text(struct doc parent, const char *key, const char *value)
{
    add_bytes(parent, key, str_from(value));
}

struct str doc_built(struct doc doc, const struct buf *text)
{
    if (doc.budget && text->state != BUF_OK)
        doc.budget->state = text->state;
    return (struct str){text->ptr, text->len};
}

void doc_printf(struct doc parent, const char *key, const char *format, ...)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(budget_of(parent)->limit);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    add_bytes(parent, key, doc_built(parent, &text));
}

void doc_optional(struct doc parent, const char *key, struct str value)
{
    if (value.len)
        add_bytes(parent, key, value);
}

void doc_strings(struct doc parent, const char *key, struct str_list values)
{
    const struct doc array = doc_array(parent, key);
    for (size_t i = 0; i < values.count; i++)
        add_bytes(array, NULL, values.items[i]);
}

void doc_int(struct doc parent, const char *key, int64_t value)
{
    if (reserve(parent, key, 1))
        attach(parent, key, json_object_new_int64(value));
}

void doc_bool(struct doc parent, const char *key, bool value)
{
    if (reserve(parent, key, 4))
        attach(parent, key, json_object_new_boolean(value));
}

void doc_null(struct doc parent, const char *key)
{
    doc_raw(parent, key, STR("null"));
}

static int write_verbatim(struct json_object *node, struct printbuf *out, int level, int flags)
{
    (void)level, (void)flags;
    return printbuf_memappend(out, json_object_get_string(node), json_object_get_string_len(node));
}

void doc_raw(struct doc parent, const char *key, struct str json)
{
    struct json_object *node = add_bytes(parent, key, json);
    if (node)
        json_object_set_serializer(node, write_verbatim, NULL, NULL);
}

void doc_value(struct doc parent, const char *key, const struct json *value)
{
    if (!value || budget_of(parent)->state != BUF_OK)
        return;
    CLEANUP(buf_release) struct buf text = buf_with_limit(parent.budget->limit);
    json_put_value(&text, NULL, value);
    doc_raw(parent, key, doc_built(parent, &text));
}

size_t doc_size(struct doc doc)
{
    return budget_of(doc)->len;
}

bool doc_check(struct doc doc, struct error *err)
{
    return buf_finish(budget_of(doc), &(struct str){0}, err);
}

/* json-c escapes only ASCII, and two characters differently from json.h. This mends its text. */
static void add_reescaped(struct buf *out, struct str text)
{
    CLEANUP(buf_release) struct buf quoted = buf_with_limit(out->limit);
    size_t written = 0;
    for (size_t at = 0, end = 0; at < text.len; at = end) {
        end = at + (text.ptr[at] == '\\' ? 2 : 1);
        const bool is_short = end == at + 2 && (text.ptr[at + 1] == 'b' || text.ptr[at + 1] == 'f');
        if (!is_short && (unsigned char)text.ptr[at] < 0x7F)
            continue;
        while (!is_short && end < text.len && (unsigned char)text.ptr[end] >= 0x7F)
            end++;
        const struct str control = text.ptr[end - 1] == 'b' ? STR("\b") : STR("\f");
        buf_clear(&quoted);
        json_put_string(&quoted, NULL, is_short ? control : str_slice(text, at, end));
        if (quoted.state != BUF_OK) {
            out->state = quoted.state;
            return;
        }
        buf_add(out, str_slice(text, written, at));
        buf_add(out, (struct str){quoted.ptr + 1, quoted.len - 2});
        written = end;
    }
    buf_add(out, str_skip(text, written));
}

void doc_write(struct doc doc, struct buf *out)
{
    if (budget_of(doc)->state != BUF_OK) {
        out->state = budget_of(doc)->state;
        return;
    }
    size_t len = 0;
    errno = 0; /* json-c 0.16 drops pieces of the text when memory runs out, and reports success */
    const char *text =
        json_object_to_json_string_length(doc.node, JSON_C_TO_STRING_NOSLASHESCAPE, &len);
    if (!text || errno == ENOMEM || errno == EFBIG) {
        out->state = BUF_NO_MEMORY;
        return;
    }
    const size_t start = out->len;
    add_reescaped(out, (struct str){text, len});
    if (out->len - start > doc.budget->limit)
        out->state = BUF_OVER_LIMIT;
}

bool doc_finish(struct doc doc, struct arena *arena, struct str *out, struct error *err)
{
    if (!doc_check(doc, err))
        return false;
    CLEANUP(buf_release) struct buf text = buf_with_limit(doc.budget->limit);
    doc_write(doc, &text);
    return arena_copy_buf(arena, &text, out, err);
}
