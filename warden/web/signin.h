/* signin - what the ways of signing in share. */
#pragma once
#include "warden/web/exchange.h"

/* Starts the session, audits it, commits and redirects to `next`. The account is locked, so a
 * change that ends its sessions comes wholly before or after. `proved_at` is when the person
 * proved who they are, or 0 if that is not known. */
MUST_CHECK bool signin_finish(struct exchange *x, struct txn *txn, const struct account *account,
                              const char *by, int64_t proved_at, struct str next,
                              struct error *err);
/* `account` is NULL for somebody who has none. Few are recorded, since strangers can cause them. */
MUST_CHECK bool signin_audit_refusal(const struct exchange *x, struct txn *txn,
                                     const struct account *account, const char *by,
                                     struct error *err);
/* Replies with the sign-in page, which says what went wrong. */
MUST_CHECK bool signin_refuse(struct exchange *x, unsigned status, const char *problem,
                              struct str next, struct error *err);
