/* kafka_intake - requests from Kafka: prove who sent each, and hand it to intake.
 *
 * Trust:   a topic proves its agent only through the broker's ACLs, which we cannot see.
 */
#pragma once
#include "warden/intake/consumer.h"
#include "warden/intake/intake.h"

extern const struct consumer_spec kafka_intake_consumer;

/* ERR_INVALID, with a sentence, if the message's sender is not proved. */
MUST_CHECK bool kafka_intake_authenticate(const struct rules *rules, struct str shared_topic,
                                          const struct consumer_message *message,
                                          struct submission *out, struct error *why);
