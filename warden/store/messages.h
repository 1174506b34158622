/* messages - what agents have sent to each other, until it is read.
 *
 * Locks:   the caller holds the lock of the sender's memory, or of the reader's.
 */
#pragma once
#include "warden/policy/memory/facts.h"
#include "warden/policy/memory/post.h"
#include "warden/store/store.h"

/* *was_taken is false if POST_UNREAD_MAX from this sender are unread. */
MUST_CHECK bool messages_send(struct txn *txn, struct str sender, const struct memory_post *post,
                              bool *was_taken, struct error *err);
/* Removes the oldest. *out is NULL if there is none. */
MUST_CHECK bool messages_take(struct txn *txn, struct str recipient, struct post_message **out,
                              struct error *err);
