/* outbox_relay - send the outbox to Kafka. A message leaves the outbox when the broker has it. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool outbox_relay_run(const struct service *service, struct error *err);
