/* signed_record - a signed record on one line: a checkpoint, a pruning, an erasure or a gap.
 *
 *     {"key":"ed25519:...","signature":"...","record":{"type":...}}
 *
 * Trust:   a line names its own key. Whether that key counts is for the caller to say.
 */
#pragma once
#include "common/json.h"
#include "common/sign.h"
#include "warden/model/hash_chain.h"

#define SIGNED_RECORD_MAX_BYTES (15 * MIB)

struct signed_record {
    struct str key, signature;
    struct str text; /* of the record: what was signed */
    const struct json *record;
};

/* Adds the line, without its end. */
MUST_CHECK bool signed_record_put(struct buf *out, const struct sign_key *key, struct str record,
                                  struct error *err);
/* ERR_INVALID unless the line is a record that its key has signed. */
MUST_CHECK bool signed_record_open(struct arena *arena, struct str line, struct signed_record *out,
                                   struct error *err);

/* An item of a record's "chains". */
void signed_record_put_end(struct buf *out, struct str chain, const struct chain_mark *end);
MUST_CHECK bool signed_record_read_end(const struct json *item, struct str *chain,
                                       struct chain_mark *end);
