/* output_report - record what a tool without `run` gave, as its caller says, so that rules with
 * `from` can read it.
 *
 * Trust:   it is as good as the code that holds the agent's token. It is taken only where the
 *          request's result asked for it, and only once.
 */
#pragma once
#include "warden/store/requests.h"

/* The row is locked. ERR_INVALID if it takes no report. A second one changes nothing. */
MUST_CHECK bool output_report_record(struct txn *txn, const struct request_row *row,
                                     const struct json *value, struct error *err);
