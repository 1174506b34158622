/* alert_message - the messages that are never updated: an alert, and the digest of a flood.
 *
 * A bare one has no text of an agent's.
 */
#pragma once
#include "common/document.h"
#include "warden/notify/slack/slack.h"
#include "warden/store/notifications.h"

MUST_CHECK bool alert_message_put_alert(struct doc message, struct txn *txn,
                                        const struct slack *slack, struct str json, bool bare,
                                        struct error *err);
/* Stands for all of the lane that `notification` is in. */
MUST_CHECK bool alert_message_put_digest(struct doc message, struct txn *txn,
                                         const struct slack *slack,
                                         const struct notification *notification,
                                         const struct lane *lane, bool bare, struct error *err);
