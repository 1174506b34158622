/* local_origin - warden/request/origin.h for `warden exec`, which has no database to search.
 *
 * Memory:  it keeps a copy of the last VALUE_ORIGINS_RESULTS untrusted results.
 */
#pragma once
#include "warden/model/result.h"
#include "warden/policy/policy.h"
#include "warden/store/value_origins.h"

/* Starts zeroed. */
struct local_origin {
    struct seen_result {
        struct arena arena;
        struct str action, result; /* JSON */
        struct value_origin origin;
    } ring[VALUE_ORIGINS_RESULTS];
    size_t count; /* of all that were ever noted */
};

/* Passes over a result that is not marked `untrusted`. `json` is its text. */
MUST_CHECK bool local_origin_note(struct local_origin *origin, struct str tool_name,
                                  const struct action *action, const struct result *result,
                                  struct str json, struct error *err);
/* *out is NULL if there is nothing to tell. */
MUST_CHECK bool local_origin_find(const struct local_origin *origin,
                                  const struct decision *decision, struct arena *arena,
                                  const struct json **out, struct error *err);
void local_origin_release(struct local_origin *origin);
