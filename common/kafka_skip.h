/* kafka_skip - move a consumer past a batch that librdkafka cannot unpack. For kafka_consumer.c.
 *
 * Its error names the batch's first offset but not its last, and a fetch from any offset in between
 * fails in the same way. So the end is found by trying offsets.
 */
#pragma once
#include "common/kafka.h"

/* `prober` is a consumer that is used for nothing else. */
MUST_CHECK bool kafka_skip_batch(rd_kafka_t *consumer, rd_kafka_t *prober,
                                 const rd_kafka_message_t *error, struct error *err);
