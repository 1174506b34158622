/* outcomes - turn what executors report into results. Only the claimant's first word counts. */
#pragma once
#include "warden/service/feed.h"

extern const struct feed outcomes_feed;
