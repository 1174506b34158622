/* record_batch - the records of a Kafka batch, as they are once unpacked. No I/O.
 *
 * Trust: the bytes are hostile.
 */
#pragma once
#include "common/buf.h"

/* False unless the bytes are one or more whole records. */
MUST_CHECK bool record_batch_count(struct str records, size_t *count);
/* Adds a record that takes its batch's first offset and time. */
void record_batch_add(struct buf *out, struct str key, struct str value);
