/* agent_messages - what agents have sent to each other, until it is read.
 *
 * Locks:   the caller holds the lock of the sender's memory, or of the reader's.
 */
#pragma once
#include "warden/policy/stateful/facts.h"
#include "warden/policy/stateful/mailbox.h"
#include "warden/store/store.h"

/* *was_taken is false if MAILBOX_UNREAD_MAX from this sender are unread. */
MUST_CHECK bool agent_messages_send(struct txn *txn, struct str request, struct str sender,
                                    const struct mailbox_action *mailbox, bool *was_taken,
                                    struct error *err);
/* Removes the oldest. *out is NULL if there is none. */
MUST_CHECK bool agent_messages_take(struct txn *txn, struct str recipient,
                                    struct mailbox_message **out, struct error *err);
