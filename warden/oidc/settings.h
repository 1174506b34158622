/* settings - the settings under `oidc`, checked. docs/sign-on.md explains them.
 *
 * Memory:  they live in the arena and the config. A NUL follows each str.
 * Errors:  ERR_INVALID, naming the setting. None holds the secret.
 */
#pragma once
#include "common/config.h"

#define OIDC_START_PATH "/signin/oidc"
#define OIDC_CALLBACK_PATH OIDC_START_PATH "/callback"

struct oidc_settings {
    struct str issuer, client_id;
    struct str client_secret; /* empty for a public client */
    struct str start_url, redirect_uri;
    const char *ca_file;    /* or NULL */
    struct str_list scopes; /* empty: the usual ones */
    struct str name_claim, groups_claim, roles_claim;
    struct str_list admins, auditors, approvers; /* values of the roles' claim */
    struct oidc_group {
        struct str name;
        struct str_list values; /* of the groups' claim */
    } * groups;
    size_t group_count; /* 0: groups have the provider's names */
    int64_t trust_ms;
};

/* *out stays NULL if single sign-on is not set up. Nothing is asked of the provider. */
MUST_CHECK bool oidc_settings_load(struct arena *arena, const struct config *config,
                                   const struct oidc_settings **out, struct error *err);
