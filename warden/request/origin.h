/* origin - look up, as a prompt opens, what warden/policy/sources/origin.h tells the approver. */
#pragma once
#include "warden/policy/policy.h"
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

/* Sets row->origin, if there is something to tell. */
MUST_CHECK bool origin_find(const struct service *service, struct txn *txn, struct request_row *row,
                            const struct decision *decision, struct error *err);
