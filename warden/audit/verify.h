/* verify - walk all chains at once, against their own hashes and against a checkpoint index.
 *
 * Give it every registration, then every event in the order stored, and then finish. It does not
 * know whether they come from the database or from a file. Faults go to the checkpoint index's
 * report, and are no errors. docs/audit.md says what this finds, and what it cannot.
 */
#pragma once
#include "warden/audit/checkpoint_index.h"
#include "warden/store/audit_scan.h"

/* Starts as {.index = ...}, once the index is filled. */
struct verifier {
    struct checkpoint_index *index;
    bool is_partial; /* an archive, in which chains end early */
    struct walk *last_witnessed;
};

MUST_CHECK bool verify_chain(struct verifier *verifier, const struct stored_chain *chain,
                             struct error *err);
MUST_CHECK bool verify_event(struct verifier *verifier, const struct stored_event *stored,
                             const struct event_digests *digests, struct error *err);
MUST_CHECK bool verify_finish(struct verifier *verifier, struct error *err);
