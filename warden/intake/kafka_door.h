/* kafka_door - requests from Kafka: prove who sent each, and hand it to intake.
 *
 * Trust:   a topic proves its agent only through the broker's ACLs, which we cannot see.
 */
#pragma once
#include "warden/service/feed.h"

extern const struct feed kafka_door;
