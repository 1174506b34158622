/* sweeper - end what has run out of time: waits, jobs that nobody claimed, and tokens. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. Every warden runs one; they pass over each other's rows. */
MUST_CHECK bool sweeper_run(const struct service *service, struct error *err);
