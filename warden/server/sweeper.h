/* sweeper - move on the requests whose time is up, or whose trial has ended. */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. Every warden runs one; they pass over each other's rows. */
MUST_CHECK bool sweeper_run(const struct service *service, struct error *err);
