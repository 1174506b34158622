/* kafka_unpack - unpack a consumer's compressed batches in bounded memory. For kafka_consumer.c.
 *
 * librdkafka unpacks all that it has fetched, whatever the size, and has neither a setting nor a
 * callback for it. So this file defines the functions of zlib, zstd and LZ4 that it calls, and the
 * dynamic linker prefers them. In a consumer's broker threads they do what follows; in any other
 * thread they are the libraries' own.
 *
 * - A batch that is too large or damaged becomes one record that says so. librdkafka then goes on
 *   after the batch, as after any other.
 * - Once a consumer has unpacked its allowance, each further batch is deferred: librdkafka reports
 *   BAD_COMPRESSION, and fetches it again a little later.
 *
 * Snappy is built into librdkafka, and out of reach. It cannot unpack to more than 22 times its
 * size.
 */
#pragma once
#include "common/kafka.h"

#include <stdatomic.h>

#define KAFKA_UNPACKED_BYTES (16 * MIB)
#define KAFKA_TOO_LARGE "a compressed batch unpacks to more than 16 MiB"
#define KAFKA_DAMAGED "a compressed batch is damaged"

/* One for each consumer. Starts zeroed, and must outlive it. */
struct kafka_allowance {
    atomic_size_t spent; /* about the memory of what was unpacked; the consumer sets it back */
    atomic_bool has_deferred;
};

void kafka_unpack_within(rd_kafka_conf_t *conf, struct kafka_allowance *allowance);
/* Whether it stands for a batch. Its body is then the reason. */
bool kafka_unpack_is_substitute(const rd_kafka_message_t *message);
