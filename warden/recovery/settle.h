/* settle - give every request that a restored database has forgotten, or shows as open, its end.
 *
 * A request of which Kafka has a trace gets a row again, so that its id never runs a second time.
 * Each gets the final result that is on Kafka, or else `unknown`. Requests that no warden has taken
 * yet are left on their topics, to be served.
 *
 * Errors:  it works in many transactions, and is safe to start over at any point. It leaves a
 *          recovery under way (warden/store/recovery.h), which the caller ends.
 */
#pragma once
#include "warden/recovery/trace.h"

struct settlement {
    int64_t forgotten, from_kafka, unknown; /* requests */
    size_t grants;                          /* revoked: their uses since are not known */
};

MUST_CHECK bool settle_requests(struct store *store, const struct installation *installation,
                                struct settlement *out, struct error *err);
