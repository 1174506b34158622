/* bulletin - the messages that are never updated: an alert, and the digest of a flood.
 *
 * Each is left open, as blocks_end() does. A bare one has no text of an agent's.
 */
#pragma once
#include "warden/slack/slack.h"
#include "warden/store/notices.h"

MUST_CHECK bool bulletin_put_alert(struct buf *out, struct txn *txn, const struct slack *slack,
                                   struct str json, bool bare, struct error *err);
/* Stands for all of the lane that `notice` is in. */
MUST_CHECK bool bulletin_put_digest(struct buf *out, struct txn *txn, const struct slack *slack,
                                    const struct notice *notice, const struct lane *lane, bool bare,
                                    struct error *err);
