/* id_token - check an ID token, as OpenID Connect Core 3.1.3.7 has it. libcjose checks the
 * signature, and we read the claims with our own strict JSON. No I/O.
 *
 * Trust:   the token is hostile. Its header may choose among the provider's public keys, and
 *          nothing more.
 * Errors:  ERR_INVALID, with a sentence that holds nothing of the token.
 */
#pragma once
#include "common/clock.h"
#include "common/json.h"

#define ID_TOKEN_ALGORITHMS "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512"
#define ID_TOKEN_SKEW_MS MINUTE_MS /* between the provider's clock and ours */

struct id_token_terms {
    struct str issuer, client_id, nonce;
    const struct json *keys; /* the provider's JWK set */
    int64_t now;
};

struct id_token {
    const struct json *claims;
    struct str subject;   /* 1 to 255 of printable ASCII */
    int64_t signed_in_at; /* when the person last proved who they are; 0 if it does not say */
};

MUST_CHECK bool id_token_check(struct arena *arena, struct str text,
                               const struct id_token_terms *terms, struct id_token *out,
                               struct error *err);
/* How many keys of a JWK set could sign one. */
size_t id_token_count_keys(const struct json *keys);
bool id_token_is_subject(struct str text);
