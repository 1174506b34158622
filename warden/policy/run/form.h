/* form - the fields that an `http` tool sends as application/x-www-form-urlencoded.
 *
 * A list of plain values repeats its key, as in a query. What lies deeper is named as Stripe, Rails
 * and PHP read it: items[0][price]. Null is an empty value, and an empty list or map is left out.
 *
 * Trust:   values are hostile, and so are keys but for the fixed ones at the top. A bracket in such
 *          a key would name a field other than the one that the rules judged, so it is refused.
 */
#pragma once
#include "common/json.h"

/* ERR_INVALID has a clause for the agent. */
MUST_CHECK bool form_encode(struct buf *out, const struct json *fields, bool has_fixed_keys,
                            struct error *err);
