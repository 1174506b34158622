/* prelude - start the check of a request's code, and go on after any side job (side.h). */
#pragma once
#include "warden/service/service.h"
#include "warden/store/requests.h"

/* For a decision that has an `inspection`, and a row that is stored and locked. The caller saves
 * the row. */
MUST_CHECK bool prelude_inspect(const struct service *service, struct txn *txn,
                                struct request_row *row, const struct decision *decision,
                                struct error *err);

enum prelude_progress { PRELUDE_IDLE, PRELUDE_WAITING, PRELUDE_MORE };

/* Goes on with some of the requests whose side job has ended or is late. */
MUST_CHECK bool prelude_sweep(const struct service *service, enum prelude_progress *progress,
                              struct error *err);
