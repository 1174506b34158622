/* relay - send the outbox to Kafka. A message leaves the outbox when the broker has it. */
#pragma once
#include "warden/service/service.h"

/* Runs until the program stops. */
MUST_CHECK bool relay_outbox(const struct service *service, struct error *err);
