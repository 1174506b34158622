/* summarizer - write the summaries of warden/store/audit_summary.h as the trail grows. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool summarizer_run(const struct service *service, struct error *err);
