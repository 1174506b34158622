/* outcomes - turn what executors report into results. Only the claimant's first word counts. */
#pragma once
#include "warden/intake/consumer.h"

extern const struct consumer outcomes_feed;
