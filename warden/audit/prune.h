/* prune - move the oldest events to an archive, under a signed record.
 *
 * The record names the last event that went of each chain, so that the rest still verifies, and a
 * digest of the rows of their requests, which stay. Its signature is what tells pruning from an
 * intruder's deletion, so nothing is signed unless the whole trail verifies and checkpoints cover
 * every event that goes.
 *
 * Errors:  nothing is deleted before the archive is on disk and has been read back.
 */
#pragma once
#include "warden/audit/checkpoint_index.h"
#include "warden/store/store.h"

struct prune {
    struct store *store;            /* as the owner */
    struct checkpoint_index *index; /* with the checkpoints, and with keys */
    const struct sign_key *key;
    const char *archive; /* must not exist */
    int64_t before;      /* only events older than this go */
    bool spare_unsent;   /* those that the topic `audit` has yet to get */

    int64_t events, requests; /* that went; with none, there is no archive */
};

MUST_CHECK bool prune_run(struct prune *prune, struct error *err);
