/* libcjose uses Jansson, which exports json_object_get() and json_object_iter_next() as json-c
 * does. Symbol versions keep them apart, so nothing here may include Jansson or link it directly.
 */
#include "warden/oidc/id_token.h"
#include "common/digest.h"

#include <cjose/jws.h>
#include <sodium.h>

#define TOKEN_MAX_BYTES (256 * KIB)
#define LAST_SECOND INT64_C(253402300799) /* of the year 9999 */
enum { RSA_MIN_BITS = 2048, SUBJECT_MAX_BYTES = 255 };

DEFINE_CLEANUP(cjose_jwk_t *, cjose_jwk_release)
DEFINE_CLEANUP(cjose_jws_t *, cjose_jws_release)

static bool read_part(struct arena *arena, struct str part, const struct json **out,
                      struct error *err)
{
    char *bytes = arena_alloc(arena, part.len + 1, 1, err);
    size_t len = 0;
    return bytes && part.len &&
           sodium_base642bin((unsigned char *)bytes, part.len, part.ptr, part.len, NULL, &len, NULL,
                             sodium_base64_VARIANT_URLSAFE_NO_PADDING) == 0 &&
           json_parse(arena, (struct str){bytes, len}, JSON_REQUEST_DEPTH, out, err) &&
           json_is(*out, JSON_OBJECT);
}

static bool is_absent_or(const struct json *object, const char *key, struct str value)
{
    return !json_get(object, key) || str_equal(json_get_string(object, key), value);
}

/* NULL unless it is a sound public key for signatures. */
static cjose_jwk_t *import_key(const struct json *key)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(64 * KIB);
    struct error err = {0};
    struct str text = {0};
    json_put_value(&json, NULL, key);
    if (!str_is_among(json_get_string(key, "kty"), "RSA EC") || json_get(key, "d") ||
        !is_absent_or(key, "use", STR("sig")) || !buf_finish(&json, &text, &err))
        return NULL;
    CLEANUP(cjose_jwk_releasep) cjose_jwk_t *jwk = cjose_jwk_import(text.ptr, text.len, NULL);
    const bool is_weak = jwk && cjose_jwk_get_kty(jwk, NULL) == CJOSE_JWK_KTY_RSA &&
                         cjose_jwk_get_keysize(jwk, NULL) < RSA_MIN_BITS;
    return is_weak ? NULL : TAKE(jwk);
}

size_t id_token_count_keys(const struct json *keys)
{
    size_t count = 0;
    JSON_EACH (key, json_get(keys, "keys")) {
        CLEANUP(cjose_jwk_releasep) cjose_jwk_t *jwk = import_key(key);
        count += jwk != NULL;
    }
    return count;
}

static bool is_signed_by(struct str token, const struct json *header, const struct json *key)
{
    const struct str algorithm = json_get_string(header, "alg");
    if (!str_is(json_get_string(key, "kty"), algorithm.ptr[0] == 'E' ? "EC" : "RSA") ||
        !is_absent_or(key, "alg", algorithm) ||
        !is_absent_or(header, "kid", json_get_string(key, "kid")))
        return false;
    CLEANUP(cjose_jwk_releasep) cjose_jwk_t *jwk = import_key(key);
    CLEANUP(cjose_jws_releasep) cjose_jws_t *jws = cjose_jws_import(token.ptr, token.len, NULL);
    return jwk && jws && cjose_jws_verify(jws, jwk, NULL);
}

static bool check_signature(struct str token, const struct json *header, const struct json *keys,
                            struct error *err)
{
    if (!str_is_among(json_get_string(header, "alg"), ID_TOKEN_ALGORITHMS))
        return fail(err, ERR_INVALID, "the ID token's algorithm is none of " ID_TOKEN_ALGORITHMS);
    if (json_get(header, "crit"))
        return fail(err, ERR_INVALID, "the ID token demands an extension that warden lacks");
    JSON_EACH (key, json_get(keys, "keys"))
        if (is_signed_by(token, header, key))
            return true;
    return fail(err, ERR_INVALID, "the ID token is not signed by a key of the provider");
}

static bool is_for(const struct json *claims, struct str client_id)
{
    const struct json *audience = json_get(claims, "aud");
    if (!is_absent_or(claims, "azp", client_id))
        return false;
    if (!json_is(audience, JSON_ARRAY))
        return str_equal(json_get_string(claims, "aud"), client_id);
    JSON_EACH (item, audience)
        if (json_is(item, JSON_STRING) && str_equal(item->text, client_id))
            return audience->count == 1 || json_get(claims, "azp");
    return false;
}

/* 0 if it is absent. False if it is no time. A fraction of a second is dropped. */
static bool read_time(const struct json *claims, const char *name, int64_t *ms)
{
    const struct json *value = json_get(claims, name);
    struct str whole = {0}, fraction = {0};
    int64_t seconds = 0;
    if (value) {
        str_cut(value->text, '.', &whole, &fraction);
        str_take_digits(&fraction);
        if (!json_is(value, JSON_NUMBER) || fraction.len || !str_to_int(whole, &seconds) ||
            seconds < 0 || seconds > LAST_SECOND)
            return false;
    }
    *ms = seconds * SECOND_MS;
    return true;
}

static bool check_times(struct id_token *token, int64_t now, struct error *err)
{
    int64_t expires = 0, issued = 0, starts = 0;
    if (!read_time(token->claims, "exp", &expires) || !read_time(token->claims, "iat", &issued) ||
        !read_time(token->claims, "nbf", &starts) ||
        !read_time(token->claims, "auth_time", &token->signed_in_at) || !expires || !issued)
        return fail(err, ERR_INVALID, "a time in the ID token is missing or malformed");
    if (expires <= now - ID_TOKEN_SKEW_MS)
        return fail(err, ERR_INVALID, "the ID token has expired, or a clock is wrong");
    const int64_t latest = now + ID_TOKEN_SKEW_MS;
    return (issued <= latest && starts <= latest && token->signed_in_at <= latest) ||
           fail(err, ERR_INVALID, "the ID token is from the future, so a clock is wrong");
}

bool id_token_is_subject(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return false;
    return text.len > 0 && text.len <= SUBJECT_MAX_BYTES;
}

bool id_token_check(struct arena *arena, struct str text, const struct id_token_terms *terms,
                    struct id_token *out, struct error *err)
{
    struct str head = {0}, body = {0}, signature = {0};
    const struct json *header = NULL;
    struct id_token token = {0};
    if (!str_is_name(text, "-_.", TOKEN_MAX_BYTES) || !str_cut(text, '.', &head, &body) ||
        !str_cut(body, '.', &body, &signature) || str_has(signature, '.') ||
        !read_part(arena, head, &header, err) || !read_part(arena, body, &token.claims, err))
        return fail(err, ERR_INVALID,
                    "the ID token is missing, encrypted, over 256 KiB or malformed");
    if (!check_signature(text, header, terms->keys, err))
        return false;
    if (!str_equal(json_get_string(token.claims, "iss"), terms->issuer))
        return fail(err, ERR_INVALID, "the ID token is from another issuer");
    if (!is_for(token.claims, terms->client_id))
        return fail(err, ERR_INVALID, "the ID token is for another client");
    if (!digest_same_secret(json_get_string(token.claims, "nonce"), terms->nonce))
        return fail(err, ERR_INVALID, "the ID token is of another sign-in");
    token.subject = json_get_string(token.claims, "sub");
    if (!id_token_is_subject(token.subject))
        return fail(err, ERR_INVALID, "the ID token's subject is missing or malformed");
    if (!check_times(&token, terms->now, err))
        return false;
    *out = token;
    return true;
}
