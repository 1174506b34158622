/* outcomes - turn what executors report into results. Only a job holder's first report counts. */
#pragma once
#include "warden/intake/consumer.h"

extern const struct consumer_spec outcomes_consumer;
