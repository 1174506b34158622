/* query - search filters, read from the words that the command, the pages and the API share.
 *
 * Trust:   the words may be hostile.
 * Errors:  ERR_INVALID, saying what would be right. The caller names the flag or the field.
 */
#pragma once
#include "warden/audit/render.h"
#include "warden/store/search.h"

/* The facets that choose, and then `text`, `since` and `until`. */
enum { QUERY_FIELDS = FILTER_FACETS + 3 };
const char *query_field_name(size_t field);
/* An empty word leaves the filter alone. It borrows the word. */
MUST_CHECK bool query_read_field(size_t field, struct str word, struct search_filter *filter,
                                 struct error *err);

/* A span back from now, a day (UTC) or an RFC 3339 time. */
MUST_CHECK bool query_read_time(struct str word, int64_t *out, struct error *err);
/* Names of facets, joined by commas; or none. */
MUST_CHECK bool query_read_grouping(struct str word, struct grouping *out, struct error *err);
