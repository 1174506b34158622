/* consumer_loop - feed a consumer with short runs of messages, in which senders take turns. */
#pragma once
#include "warden/intake/consumer.h"

/* Runs until the program stops. */
MUST_CHECK bool consumer_loop_run(const struct consumer_spec *spec, const struct service *service,
                                  struct error *err);
