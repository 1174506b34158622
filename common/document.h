/* document - build JSON with json-c, for what is only shown or configures something. Whatever is
 * judged, hashed, signed or stored is read and written by json.h.
 *
 *     CLEANUP(doc_release) struct doc root = doc_new_object(limit);
 *     struct doc user = doc_object(root, "user");
 *     doc_string(user, "name", name);
 *     doc_write(root, &out);
 *
 * Trust:   strings and keys may hold any bytes, and are escaped as by json.h.
 * Memory:  everything is copied. A struct doc refers to one value, and is good until its root is
 *          released or its key is set again.
 * Errors:  adding cannot fail on the spot. A document that ran over its cap or out of memory
 *          ignores what follows, and says so when it is checked or written.
 * Threads: one at a time, even for writing it out.
 */
#pragma once
#include "common/json.h"

#define json_type json_c_type /* json.h has an enum of that name too */
#include <json-c/json_object.h>
#undef json_type

struct doc {
    struct buf *budget; /* the whole tree's size, cap and failure; it holds no bytes */
    struct json_object *node;
};

struct doc doc_new_object(size_t limit); /* `limit` is in bytes of JSON text */
struct doc doc_new_array(size_t limit);
void doc_release(struct doc *root);

/* Adding. `key` names an object's member, and is NULL for an array's item. */
struct doc doc_object(struct doc parent, const char *key);
struct doc doc_array(struct doc parent, const char *key);
void doc_string(struct doc parent, const char *key, struct str value);
void doc_text(struct doc parent, const char *key, const char *value);
void doc_printf(struct doc parent, const char *key, const char *format, ...) PRINTF(3, 4);
void doc_optional(struct doc parent, const char *key, struct str value); /* none if empty */
void doc_strings(struct doc parent, const char *key, struct str_list values);
void doc_int(struct doc parent, const char *key, int64_t value);
void doc_bool(struct doc parent, const char *key, bool value);
void doc_null(struct doc parent, const char *key);
/* The bytes of `text`, to be added. If that buffer has failed, so does the document. */
struct str doc_built(struct doc doc, const struct buf *text);
/* These two add one piece of text, which json-c never parses: numbers stay as they were written,
 * and a hostile value costs no more than its length. */
void doc_raw(struct doc parent, const char *key, struct str json);            /* that we wrote */
void doc_value(struct doc parent, const char *key, const struct json *value); /* none if NULL */

size_t doc_size(struct doc doc); /* of the whole tree's text, without quotes and escapes */
/* ERR_INVALID if it ran over its cap, ERR_RETRY if out of memory. */
MUST_CHECK bool doc_check(struct doc doc, struct error *err);
/* Adds the JSON text to `out`, which fails if the document has. */
void doc_write(struct doc doc, struct buf *out);
MUST_CHECK bool doc_finish(struct doc doc, struct arena *arena, struct str *out, struct error *err);
