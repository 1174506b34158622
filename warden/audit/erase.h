/* erase - erase requests' content under a signed record, on demand or by age.
 *
 * As with pruning, the signature is what tells an erasure from an intruder's work. The record names
 * the requests, or the time before which all may go. It has a digest of what stays of their rows,
 * since their events can no longer vouch for those, and a new one for each pruning whose rows have
 * changed. The events' own hashes stay, so erasing a changed event does not hide the change.
 */
#pragma once
#include "common/sign.h"
#include "warden/store/erasure.h"

struct eraser {
    const struct sign_key *key;
    struct str_list keys;     /* the public ones whose earlier records count */
    struct str actor, reason; /* may be empty */
    struct erasure_counts done;
};

/* After erasure_begin(), which gave `number`, and erasure_complete(). Adds to eraser->done. If
 * there is nothing left to erase it records nothing. The caller commits. */
MUST_CHECK bool erase_planned(struct eraser *eraser, struct txn *txn, int64_t number,
                              const struct erasure_plan *plan, struct error *err);
