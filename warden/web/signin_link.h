/* signin_link - a link that signs an account in once. */
#pragma once
#include "common/clock.h"
#include "warden/store/store.h"

#define SIGNIN_LINK_PATH "/signin/link"
#define SIGNIN_LINK_LIFE_MS HOUR_MS

/* A URL that signs the account in once, and then opens the page of the request with that id or,
 * without one, the inbox. Needs the setting `url`. */
MUST_CHECK bool signin_link_issue(struct txn *txn, const struct config *config, struct str account,
                                  struct str request, struct str *out, struct error *err);
