/* auth - from a token to the account that is calling. */
#pragma once
#include "warden/store/tokens.h"
#include "warden/web/exchange.h"

/* From the Authorization header; the zeroed str if it holds none. */
struct str auth_bearer_token(const struct exchange *x);

/* Sets x->account if there is one of that name that is not disabled. */
MUST_CHECK bool auth_by_name(struct exchange *x, struct str name, struct error *err);
/* Sets x->account if the token is live, of that kind, and of an account that is not disabled. */
MUST_CHECK bool auth_by_token(struct exchange *x, enum token_kind kind, struct str token,
                              struct error *err);

/* Replies 401, with that sentence. */
MUST_CHECK bool auth_ask_for_token(struct exchange *x, const char *text, struct error *err);
/* A route's guard. Admits an account's API token alone. */
bool auth_api_guard(struct exchange *x, struct error *err);
