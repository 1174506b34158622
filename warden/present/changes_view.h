/* changes_view - a request's change set as approvers get it: the member `changes` of docs/api.md.
 *
 * Trust:   all of it is hostile, and the diffs are for approvers alone.
 * Memory:  a view points into the arena and the change set.
 */
#pragma once
#include "warden/store/requests.h"

/* `omitted` is a list of paths as JSON text, or empty. */
MUST_CHECK bool changes_view_make(struct arena *arena, const struct json *changes, bool changed,
                                  struct str omitted, const struct json **out, struct error *err);
/* *out is NULL if the request has none, or its trial is still under way. */
MUST_CHECK bool changes_load(struct txn *txn, const struct request_row *row,
                             const struct json **out, struct error *err);
