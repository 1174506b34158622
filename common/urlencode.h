/* urlencode - percent-encoding, and the "name=value&..." of queries and forms. Input is hostile. */
#pragma once
#include "common/arena.h"

enum url_part { URL_PATH, URL_FIELD }; /* in a field, "+" is a space */

/* The byte that a "%" and two hex digits at the start stand for, or -1. */
int url_escaped_byte(struct str text);
/* A "%" that no two hex digits follow stands for itself. The result may hold any byte. */
MUST_CHECK bool url_decode(struct arena *arena, struct str text, enum url_part part,
                           struct str *out, struct error *err);
/* The same into room for text.len bytes, which may be the text itself. Returns the length. */
size_t url_decode_into(char *room, struct str text, enum url_part part);
/* Encodes all but letters, digits and -._~/ */
void url_add_encoded(struct buf *out, struct str text);

/* The first field of that name, decoded. The zeroed str if there is none. */
MUST_CHECK bool url_field(struct arena *arena, struct str fields, const char *name, struct str *out,
                          struct error *err);
/* Every field of that name. */
MUST_CHECK bool url_fields(struct arena *arena, struct str fields, const char *name,
                           struct str_list *out, struct error *err);

/* Whether a browser that is sent to `target` is sure to stay on this site. */
bool url_is_local(struct str target);
bool url_is_https(struct str url);
/* "https://host:1" of "https://host:1/path". */
struct str url_origin(struct str url);
