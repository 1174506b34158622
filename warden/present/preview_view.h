/* preview_view - a preview as approvers read it.
 *
 * Trust:   the output is hostile, and is for approvers alone.
 * Memory:  a description points into the arena, the report and the digest. It is a tree of json.h,
 *          as a terminal gets it from the API.
 */
#pragma once
#include "warden/store/requests.h"

#define PREVIEW_LATE "the dry run did not finish in time"

/* These give the member `preview` of docs/api.md. `digest` is empty if it binds nothing. */
MUST_CHECK bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                                 struct str digest, bool changed, const struct json **out,
                                 struct error *err);
MUST_CHECK bool preview_describe_missing(struct arena *arena, struct str why, bool changed,
                                         const struct json **out, struct error *err);
/* *out is NULL if none was tried, or it is still under way. */
MUST_CHECK bool preview_load(struct txn *txn, const struct request_row *row,
                             const struct json **out, struct error *err);
