/* tally_sheet - what a connection's open transaction has counted. For tally.c alone. */
#pragma once
#include "common/metrics.h"

enum { TALLY_VERDICTS = 4, TALLY_STATUSES = 9 };

struct tally_sheet {
    int64_t began_at; /* on the steady clock */
    int64_t verdicts[TALLY_VERDICTS], results[TALLY_STATUSES];
    struct histogram waits[2];   /* by whether people were asked */
    struct request_row *answers; /* in the transaction's arena, if each is to be logged */
    size_t answer_count;
};
