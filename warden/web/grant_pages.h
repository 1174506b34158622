/* grant_pages - the part of a request's page that offers a grant. The routes are in handlers.h. */
#pragma once
#include "warden/web/request_view.h"

/* Puts `grant_offer` or, once the query has the terms, `grant_draft`. Neither if none is permitted.
 */
MUST_CHECK bool grant_pages_put_offer(struct exchange *x, struct buf *data,
                                      const struct request_view *view, int64_t now,
                                      struct error *err);
