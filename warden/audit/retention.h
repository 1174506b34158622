/* retention - erases what is older than the setting `retention`. Any warden may, at any time. */
#pragma once
#include "warden/runtime/service.h"

/* ERR_INVALID if the setting is shorter than the database's owner has allowed. */
MUST_CHECK bool retention_check(const struct service *service, struct error *err);
/* Runs until the program stops. */
MUST_CHECK bool retention_run(const struct service *service, struct error *err);
