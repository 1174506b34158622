/* lease_reaper - give up the jobs whose executors have gone silent.
 *
 * An executor also falls silent when Kafka has its outcome. So a lease expires only after the
 * wardens have read every outcome that Kafka held when it ended, or a job_deadline later.
 */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool lease_reaper_run(const struct service *service, struct error *err);
