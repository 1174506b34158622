/* preview - a request's dry run, from its start to the form in which approvers read it.
 *
 * A row's `preview` is empty until one has been tried. Then it is the id of the side job, or else
 * says why there is none.
 *
 * Trust:   the output is hostile, and is for approvers alone.
 */
#pragma once
#include "warden/service/service.h"
#include "warden/store/requests.h"

#define PREVIEW_LATE "the dry run did not finish in time"

/* For an `ask` verdict, and a row that is stored and locked. *waits: a side job has started, and
 * nobody is to be asked yet. The caller saves the row. */
MUST_CHECK bool preview_begin(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct decision *decision, bool *waits,
                              struct error *err);

/* These give the member `preview` of docs/api.md. */
MUST_CHECK bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                                 const struct json **out, struct error *err);
MUST_CHECK bool preview_describe_missing(struct arena *arena, struct str why,
                                         const struct json **out, struct error *err);
/* *out is NULL if none was tried, or it is still under way. */
MUST_CHECK bool preview_load(struct txn *txn, const struct request_row *row,
                             const struct json **out, struct error *err);
