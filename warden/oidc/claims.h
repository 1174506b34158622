/* claims - from what the provider says of a person to a name, a role and groups. No I/O.
 *
 * Trust:   the provider is believed, but a person may have chosen their own name there, or a
 *          group's. So no value of a claim is ever the group "*".
 * Errors:  ERR_INVALID, with a sentence for the person and their operator.
 */
#pragma once
#include "warden/oidc/id_token.h"
#include "warden/oidc/settings.h"
#include "warden/store/accounts.h"

struct claims {
    struct id_token token;
    const struct json *userinfo; /* for what the token lacks; or NULL */
};

/* Whether every claim that the settings name is there. */
bool claims_are_complete(const struct oidc_settings *settings, const struct claims *claims);
/* For a new account. */
MUST_CHECK bool claims_name(const struct oidc_settings *settings, const struct claims *claims,
                            struct str *out, struct error *err);

struct claims_rights {
    bool has_role; /* if not, the person may not come in, and has no groups */
    enum role role;
    struct str_list groups; /* sorted */
};
/* `asked` are the groups that the rules name. */
MUST_CHECK bool claims_rights(struct arena *arena, const struct oidc_settings *settings,
                              const struct claims *claims, struct str_list asked,
                              struct claims_rights *out, struct error *err);
