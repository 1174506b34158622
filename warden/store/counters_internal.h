/* counters_internal - what a connection's open transaction has counted. For counters.c alone. */
#pragma once
#include "common/metrics.h"

enum { COUNTERS_VERDICTS = 4, COUNTERS_STATUSES = 9 };

struct txn_counters {
    int64_t began_at; /* on the steady clock */
    int64_t verdicts[COUNTERS_VERDICTS], results[COUNTERS_STATUSES];
    struct histogram waits[2];   /* by whether people were asked */
    struct request_row *answers; /* in the transaction's arena, if each is to be logged */
    size_t answer_count;
};
