/* backlog - the work that all wardens together have open, for /metrics. */
#pragma once
#include "warden/store/requests.h"

struct backlog {
    struct backlog_stage {
        int64_t count, oldest_ms;
    } stages[STATUS_RUNNING + 1];            /* by status; the final ones are not counted */
    int64_t outbox_messages, outbox_batches; /* owed to Kafka: see outbox.h and outbox_batch.h */
    int64_t notifications;                   /* owed to Slack and to the webhook */
    int64_t frozen_agents;
};

MUST_CHECK bool backlog_read(struct txn *txn, struct backlog *out, struct error *err);
