/* kafka_door - requests from Kafka: prove who sent each, and hand it to intake.
 *
 * Trust:   a topic proves its agent only through the broker's ACLs, which we cannot see.
 */
#pragma once
#include "warden/intake/intake.h"
#include "warden/service/feed.h"

extern const struct feed kafka_door;

/* ERR_INVALID, with a sentence, if the message's sender is not proved. */
MUST_CHECK bool kafka_door_authenticate(const struct rules *rules, struct str shared_topic,
                                        const struct feed_message *message, struct submission *out,
                                        struct error *why);
