/* request_rows - the card of a request's page that shows the rows which a write would change. */
#pragma once
#include "warden/web/request_view.h"

/* The view has a change set of rows. */
MUST_CHECK bool request_rows_put(struct exchange *x, struct doc data,
                                 const struct request_view *view, struct error *err);
