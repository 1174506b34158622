/* json - read RFC 8259 strictly into a tree, and write it.
 *
 * json-c and Jansson round or clamp numbers, and json-c also alters some valid strings and accepts
 * much that is not JSON. What is judged must be exactly what was sent, so we read it ourselves.
 *
 * Trust:   input is hostile. Refused: bad UTF-8, lone surrogates, keys that are equal after
 *          unescaping or hold NUL, nesting beyond the given depth, anything after the value.
 * Memory:  the tree lives in the arena and does not point into the input.
 * Errors:  ERR_INVALID, with the byte offset.
 * Threads: reading a tree changes nothing.
 */
#pragma once
#include "common/arena.h"

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    enum json_type type;
    bool truth;                /* JSON_BOOL */
    struct str text;           /* a string, decoded (it may hold NUL), or a number as written */
    struct str key;            /* of an object's member. A NUL follows both text and key */
    size_t count;              /* of items or members */
    struct json *first, *next; /* in the order written */
};

#define JSON_EACH(item, parent) \
    for (const struct json *item = json_first(parent); (item); (item) = (item)->next)

/* Arrays and objects inside one another: in a request, and in our messages, which wrap one. */
enum { JSON_REQUEST_DEPTH = 32, JSON_MESSAGE_DEPTH = 128 };

MUST_CHECK bool json_parse(struct arena *arena, struct str text, int max_depth,
                           const struct json **out, struct error *err);

/* Looking. All take NULL, and never convert: a member of another type counts as absent. */
const struct json *json_first(const struct json *parent);
const struct json *json_find(const struct json *object, struct str key);
const struct json *json_get(const struct json *object, const char *key);
bool json_is(const struct json *value, enum json_type type);
struct str json_get_string(const struct json *object, const char *key); /* zeroed if absent */
bool json_get_bool(const struct json *object, const char *key);         /* false if absent */
MUST_CHECK bool json_get_int(const struct json *object, const char *key, int64_t *out);
const char *json_type_name(enum json_type type); /* "a string", "an object", ... */

/* Writing. Commas take care of themselves: one is added unless the buffer is empty or ends in
 * '{', '[', ':' or a newline. The output is valid whatever the input (bad UTF-8 becomes U+FFFD),
 * and safe on a terminal (control and direction-changing characters are written as escapes).
 * Stored digests cover this text, so the way a value is written must never change.
 *
 * `key` names an object's member, and is NULL for an array's item or a lone value. */
void json_open(struct buf *out, const char *key, char bracket); /* '{' or '[' */
void json_close(struct buf *out, char bracket);                 /* '}' or ']' */
void json_put_key(struct buf *out, struct str key);             /* then a value with a NULL key */
void json_put_string(struct buf *out, const char *key, struct str value);
void json_put_text(struct buf *out, const char *key, const char *value);
void json_put_optional(struct buf *out, const char *key, struct str value); /* none if empty */
void json_put_strings(struct buf *out, const char *key, struct str_list values);
void json_put_int(struct buf *out, const char *key, int64_t value);
void json_put_bool(struct buf *out, const char *key, bool value);
void json_put_null(struct buf *out, const char *key);
void json_put_raw(struct buf *out, const char *key, struct str json); /* JSON that we wrote */
void json_put_value(struct buf *out, const char *key, const struct json *value);
/* With every object's members in the order of their keys: equal trees give equal text. */
void json_put_sorted(struct buf *out, const char *key, const struct json *value);
