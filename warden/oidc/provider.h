/* provider - talk to the OpenID provider: discovery, and the code flow with PKCE.
 *
 * Discovery is kept for a few minutes. The keys are fetched at each sign-in, so a new one works at
 * once and a withdrawn one never again. No token of the provider's is kept.
 *
 * Trust:   the provider is who `oidc.issuer` and TLS say. No error holds a secret or a token.
 * Errors:  ERR_INVALID if the sign-in is refused. ERR_RETRY if the provider is out of order or not
 *          as the settings say, which is for the operator to read.
 * Threads: any. Calls block.
 */
#pragma once
#include "common/digest.h"
#include "warden/oidc/claims.h"

struct provider {
    const struct oidc_settings *settings;
    const struct json *metadata;
};

/* The secrets of one sign-in. */
struct provider_flow {
    struct digest nonce, verifier;
    bool asks_again; /* the person has to prove who they are, even if the provider knows */
};

MUST_CHECK bool provider_discover(struct arena *arena, const struct oidc_settings *settings,
                                  struct provider *out, struct error *err);
/* Where the browser goes. */
MUST_CHECK bool provider_signin_url(struct arena *arena, const struct provider *provider,
                                    const struct provider_flow *flow, struct str state,
                                    struct str *out, struct error *err);
/* Trades the code that the browser came back with for checked claims. */
MUST_CHECK bool provider_redeem(struct arena *arena, const struct provider *provider,
                                const struct provider_flow *flow, struct str code,
                                struct claims *out, struct error *err);

/* For the doctor. */
MUST_CHECK bool provider_keys(struct arena *arena, const struct provider *provider,
                              const struct json **out, struct error *err);
/* Offers a made-up code. True if the provider objects to that, and not to the client. */
MUST_CHECK bool provider_try_client(struct arena *arena, const struct provider *provider,
                                    struct error *err);
/* Whether a list in its metadata has one of `words`, which are separated by spaces. */
bool provider_offers(const struct provider *provider, const char *list, const char *words);
