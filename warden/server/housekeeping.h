/* housekeeping - drop the rows that nothing needs any more, and give free memory back. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool housekeeping_run(const struct service *service, struct error *err);
