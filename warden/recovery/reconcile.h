/* reconcile - end every request that a restored database has forgotten, or shows as open.
 *
 * A request that a message on Kafka tells of gets a row again, so that its id never runs a second
 * time. Each gets the final result that is on Kafka, or else `unknown`. Requests that no warden has
 * taken yet are left on their topics, to be served.
 *
 * Errors:  it works in many transactions, and is safe to start over at any point. It leaves a
 *          recovery under way (warden/store/recovery.h), which the caller ends.
 */
#pragma once
#include "warden/recovery/topic_evidence.h"

struct reconcile_counts {
    int64_t forgotten, from_kafka, unknown; /* requests */
    size_t grants;                          /* revoked: their uses since are not known */
};

MUST_CHECK bool reconcile_requests(struct store *store, const struct installation *installation,
                                   struct reconcile_counts *out, struct error *err);
