/* interaction - a press of Approve or Deny: find the account, cast its vote, and reply in private.
 *
 * Slack wants an answer within 3 s, whatever Postgres does. So each click gets a thread, and the
 * caller acknowledges it once it is stored, or once the person has been told that it is not yet.
 *
 * Trust:   the caller has made sure that Slack sent the payload. Anyone may have clicked.
 */
#pragma once
#include "warden/runtime/service.h"

struct interaction_pool;

/* Releasing the arena waits for the clicks that are under way. */
MUST_CHECK bool interaction_pool_new(struct arena *arena, struct interaction_pool **out,
                                     struct error *err);

struct interaction_ticket {
    uint64_t serial; /* 0 if there is nothing to wait for */
};

/* Ignores a payload that is not about our buttons. ERR_RETRY if too many are under way. */
MUST_CHECK bool interaction_start(const struct service *service, const struct json *payload,
                                  struct interaction_ticket *out, struct error *err);
/* Whether it is time to acknowledge. Does not wait. */
bool interaction_is_due(const struct service *service, struct interaction_ticket ticket);
