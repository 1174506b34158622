/* origin - tell the approver which of a request's values the agent first met in untrusted output.
 *
 * It is a hint. A row keeps it as a JSON array, which docs/api.md describes.
 *
 * Trust:   `value` is an agent's text.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/requests.h"
#include "warden/store/value_origins.h"

/* Sets row->origin, if there is something to tell. */
MUST_CHECK bool origin_find(struct txn *txn, struct request_row *row,
                            const struct decision *decision, struct error *err);
/* The array, for value origins of the decision's origin values. */
MUST_CHECK bool origin_write(struct arena *arena, const struct decision *decision,
                             const struct value_origin *value_origins, size_t count,
                             struct str *out, struct error *err);
/* One item of the array as a sentence, for a terminal or a chat. */
void origin_describe(struct buf *out, const struct json *item);
