/* account - keep a person's account as the provider's claims say.
 *
 * An account is found by issuer and subject alone. Its name is chosen once, and a name that is
 * taken is refused: at some providers people choose their own.
 */
#pragma once
#include "warden/oidc/claims.h"

/* Makes or updates it, locks it and audits the change. `asked` are the groups that the rules name.
 * If the person may not come in, *refusal has a sentence for them and *out may be NULL. Commit
 * then too: they may have lost their rights. */
MUST_CHECK bool oidc_account_follow(struct txn *txn, const struct oidc_settings *settings,
                                    const struct claims *claims, struct str_list asked,
                                    struct account **out, struct error *refusal, struct error *err);
