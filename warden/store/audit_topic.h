/* audit_topic - how far the trail has been copied to Kafka. */
#pragma once
#include "warden/store/store.h"

/* The number of the last event that was sent. *is_ours: no other warden is sending. */
MUST_CHECK bool audit_topic_lock(struct txn *txn, bool *is_ours, int64_t *sent, struct error *err);
MUST_CHECK bool audit_topic_advance(struct txn *txn, int64_t sent, struct error *err);
