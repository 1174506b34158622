/* executor_auth - which executor sent a message, and whether it holds a job.
 *
 * Trust:   the message is hostile. The key's enrolment is read anew in each transaction, so that
 * revoking it takes effect at once. Memory:  it lives as long as its transaction.
 */
#pragma once
#include "common/job.h"
#include "warden/store/executors.h"
#include "warden/store/requests.h"

struct executor_auth {
    const struct executor *executor;
    struct str actor; /* for the audit trail */
};

/* ERR_INVALID unless an enrolled key that is not revoked signed the message for this purpose.
 * *out is zeroed, or what an earlier call in this transaction gave, which saves a query. */
MUST_CHECK bool executor_auth_prove(struct txn *txn, const char *purpose,
                                    const struct executor_message *message,
                                    struct executor_auth *out, struct error *err);

/* Whether `name` is the row's present attempt. `row` may be NULL. */
bool executor_auth_names_job(const struct request_row *row, const struct job_name *name);
/* Whether the job is running under this executor's claim with this nonce. */
bool executor_auth_holds_job(const struct executor_auth *auth, const struct request_row *row,
                             const struct job_name *name, struct str nonce);
