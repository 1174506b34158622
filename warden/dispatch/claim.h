/* claim - give a job to one executor, and renew its lease. common/job.h has the messages. */
#pragma once
#include "common/job.h"
#include "warden/runtime/service.h"

/* `message` is hostile. Writes the lease, which may be an order to stop, and signs it.
 * ERR_INVALID if the claim is not from an enrolled executor. */
MUST_CHECK bool claim_answer(const struct service *service, const struct executor_message *message,
                             struct buf *lease, struct signature *signature, struct error *err);
