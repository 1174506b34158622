/* job_queue - hand a request that may go ahead to its pool, and end a job that nobody is running.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

/* Signs and queues the job. For a tool without `run` it answers `allowed`, with this reason. */
MUST_CHECK bool job_queue_release(const struct service *service, struct txn *txn,
                                  struct request_row *row, const struct action *action,
                                  struct str reason, struct error *err);

/* For a queued job past its deadline, or a running one whose lease has lapsed. */
MUST_CHECK bool job_queue_time_out(const struct service *service, struct txn *txn,
                                   struct request_row *row, struct error *err);

/* Queues it once more, after an attempt in which nothing ran. */
MUST_CHECK bool job_queue_attempt(const struct service *service, struct txn *txn,
                                  struct request_row *row, struct error *err);
/* For a running job that was cut short. `kind` is the audit event's. It is queued again if
 * job_queue_may_retry(), and else ends as `unknown`. */
MUST_CHECK bool job_queue_lose_attempt(const struct service *service, struct txn *txn,
                                       struct request_row *row, const char *kind, struct str actor,
                                       struct error *err);
bool job_queue_may_retry(const struct request_row *row);

/* Gives a result that says that the job did not run, or `unknown` if an earlier attempt may have.
 */
MUST_CHECK bool job_queue_end_unstarted(struct txn *txn, struct request_row *row,
                                        struct result result, struct str actor, struct error *err);

/* Cancels it at once. If it is running, its executor is taken to be lost. */
MUST_CHECK bool job_queue_give_up(struct txn *txn, struct request_row *row, struct str reason,
                                  struct str actor, struct error *err);
/* Cancels it, or orders a running job to stop.
 * `reason` is a sentence for the agent. */
MUST_CHECK bool job_queue_cancel(struct txn *txn, struct request_row *row, struct str reason,
                                 struct str actor, struct error *err);
