/* search_case - take a filter's names whatever the case of their letters.
 *
 * Searches compare names exactly, so that they can use summaries and indexes. This finds out first
 * how a name is spelled in the trail.
 */
#pragma once
#include "warden/store/search.h"

/* A name that does not occur as it is, but does in another case, is replaced by that, in `arena`.
 * Never show the result: the viewer may not know the name. The caller holds no transaction. */
MUST_CHECK bool search_case_adopt(struct store *store, struct arena *arena,
                                  struct search_filter *filter, struct error *err);
