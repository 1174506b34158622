/* queue - hand a request that may go ahead to its pool, and end a job that nobody is running.
 *
 * These change the row in memory, and add events and messages. The caller saves the row.
 */
#pragma once
#include "warden/service/service.h"
#include "warden/store/requests.h"

/* Signs and queues the job. For a tool without `run` it answers `allowed`, with this reason. */
MUST_CHECK bool queue_release(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct action *action,
                              struct str reason, struct error *err);

/* For a queued job past its deadline, or a running one whose lease has lapsed. */
MUST_CHECK bool queue_time_out(const struct service *service, struct txn *txn,
                               struct request_row *row, struct error *err);

/* Cancels a request that waits or is queued, and orders a running job to stop.
 * `reason` is a sentence for the agent. */
MUST_CHECK bool queue_cancel(struct txn *txn, struct request_row *row, struct str reason,
                             struct str actor, struct error *err);
