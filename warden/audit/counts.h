/* counts - the groups of a count as text, a line each, in the forms of render.h. */
#pragma once
#include "warden/audit/render.h"
#include "warden/store/search.h"

void counts_add_heading(struct buf *out, const struct grouping *by, enum render_form form);
void counts_add(struct buf *out, const struct grouping *by, const struct str *values,
                int64_t events, enum render_form form);
