/* request_stats - figures about past requests, for the overview.
 *
 * Most requests never reach a person and there may be millions, so their verdicts are summed ahead
 * of time, five minutes of one agent to a row of `verdict_sums`. Prompts are few, and are read as
 * they are.
 */
#pragma once
#include "warden/store/visibility.h"

/* What became of a request before any person answered. */
enum {
    REQUEST_STATS_ALLOWED,
    REQUEST_STATS_ASKED,
    REQUEST_STATS_DENIED,
    REQUEST_STATS_INVALID,
    REQUEST_STATS_VERDICTS
};

struct request_stats_step {
    int64_t counts[REQUEST_STATS_VERDICTS];
};

/* `count` steps, oldest first, over the agents that the viewer sees. `since` and `step_ms` are
 * multiples of five minutes. */
MUST_CHECK bool request_stats_verdicts(struct txn *txn, const struct account *viewer, int64_t since,
                                       int64_t step_ms, size_t count,
                                       struct request_stats_step **out, struct error *err);
/* Sums what can no longer change. Any warden may, at any time. */
MUST_CHECK bool request_stats_sum_up(struct txn *txn, struct error *err);

/* Answered in under 1, 5, 15 and 60 minutes, and later. */
enum { REQUEST_STATS_BANDS = 5 };

struct request_stats_waits {
    int64_t answered[REQUEST_STATS_BANDS];
    int64_t expired;
    int64_t median_ms, ninetieth_ms; /* of the answered */
};

MUST_CHECK bool request_stats_waits(struct txn *txn, const struct account *viewer, int64_t since,
                                    struct request_stats_waits *out, struct error *err);

struct request_stats_rules {
    struct request_stats_rule {
        struct str id;
        int64_t asked, approved, denied;
    } * items;
    size_t count;
};

/* The rules that prompted most often, the most first. */
MUST_CHECK bool request_stats_rules(struct txn *txn, const struct account *viewer, int64_t since,
                                    int64_t limit, struct request_stats_rules *out,
                                    struct error *err);
