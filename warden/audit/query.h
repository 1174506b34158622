/* query - searches, read from the words that the command, the pages and the API share.
 *
 * Trust:   the words may be hostile.
 * Errors:  ERR_INVALID, saying what would be right. The caller names the flag or the field.
 */
#pragma once
#include "warden/audit/render.h"
#include "warden/store/search.h"

/* The facets that choose, and then these. */
enum { QUERY_TEXT = FILTER_FACETS, QUERY_SINCE, QUERY_UNTIL, QUERY_FIELDS };
const char *query_field_name(size_t field);

/* All fields, as people type them. filter->of_requests is set already. It borrows the words. On
 * failure *wrong is the field's name. search_case_adopt() comes next. */
MUST_CHECK bool query_read_filter(const struct str words[static QUERY_FIELDS],
                                  struct search_filter *filter, const char **wrong,
                                  struct error *err);
/* Refuses a filter that nothing can match. query_read_filter() does so too. */
MUST_CHECK bool query_refuse_slips(const struct search_filter *filter, const char **wrong,
                                   struct error *err);
/* One field to the letter, for erasure. An empty word leaves the filter alone. */
MUST_CHECK bool query_read_field(size_t field, struct str word, struct search_filter *filter,
                                 struct error *err);

/* "requests" or "events". An empty word leaves the filter alone. */
MUST_CHECK bool query_read_of(struct str word, struct search_filter *filter, struct error *err);
/* See typed_time.h. */
MUST_CHECK bool query_read_time(struct str word, int64_t *out, struct error *err);
/* Names of facets, joined by commas; or none. */
MUST_CHECK bool query_read_grouping(struct str word, const struct search_filter *filter,
                                    struct grouping *out, struct error *err);

/* Without the spaces around it, also those that come with text that was copied from a page. */
struct str query_trim(struct str word);
/* The words that `status` takes; and the kinds of event, each family before its members. */
struct str_list query_statuses(bool of_requests);
struct str_list query_kinds(void);
