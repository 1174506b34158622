/* page - reply with one of the templates in pages/, inside the layout.
 *
 *     CLEANUP(doc_release) struct doc data = page_begin(x, "Title");
 *     doc_string(data, "name", name);
 *     return page_send(x, MHD_HTTP_OK, "template", data, err);
 */
#pragma once
#include "warden/model/result.h"
#include "warden/web/exchange.h"

/* An object with `title` and, for somebody who is signed in, `user` and `csrf`. */
struct doc page_begin(const struct exchange *x, const char *title);
MUST_CHECK bool page_send(struct exchange *x, unsigned status, const char *page, struct doc data,
                          struct error *err);
/* A page of one sentence. `back` is a path of ours to offer, or empty for the inbox. */
MUST_CHECK bool page_message(struct exchange *x, unsigned status, const char *title,
                             const char *text, struct str back, struct error *err);

const char *page_headline(enum status status); /* the status, in words for people */

/* Puts an object with `text`, for people, and `exact`, for a <time> element. */
void page_put_time(struct doc data, const char *key, int64_t ms);
/* The same, for the template left.html. */
void page_put_time_left(struct doc data, const char *key, int64_t due_at, int64_t now);
