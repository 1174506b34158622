#include "warden/oidc/provider.h"
#include "common/curl_util.h"
#include "common/http_client.h"
#include "common/urlencode.h"

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>

#define CALL_TIMEOUT_MS (10 * SECOND_MS)
#define DISCOVERY_LIFE_MS (5 * MINUTE_MS)
#define FIELDS_BYTES (64 * KIB)
/* Any max_age makes the provider say when the person signed in. This one is a year. */
#define ANY_AGE "31536000"
enum { CALLS_AT_ONCE = 64 }; /* a provider that stalls must not hold all of the server's workers */

/* A process has one provider. */
static struct {
    pthread_mutex_t lock;
    struct buf text;
    int64_t ends_at;
} discovery = {.lock = PTHREAD_MUTEX_INITIALIZER, .text.limit = 2 * MIB};

static atomic_int calls;

struct answer {
    long status;
    struct str text;
    const struct json *json; /* NULL if the text is none */
};

static bool send_call(struct arena *arena, const struct oidc_settings *settings, struct str url,
                      struct http_call call, struct answer *out, struct error *err)
{
    struct str origin = {0};
    struct http_reply reply = {0};
    if (!arena_copy(arena, url_origin(url), &origin, err))
        return false;
    call.base_url = origin.ptr;
    call.path = url.ptr + origin.len;
    call.ca_file = settings->ca_file;
    call.timeout_ms = CALL_TIMEOUT_MS;
    call.foreign = true;
    const bool ok = ++calls <= CALLS_AT_ONCE ? http_send(arena, &call, &reply, err)
                                             : fail(err, ERR_RETRY, "too many calls wait for it");
    calls--;
    if (!ok)
        return fail(err, ERR_RETRY, "%s: %s", url.ptr, err->text);
    *out = (struct answer){.status = reply.status, .text = reply.body};
    if (!json_parse(arena, reply.body, JSON_REQUEST_DEPTH, &out->json, err))
        out->json = NULL;
    return true;
}

static bool get_object(struct arena *arena, const struct oidc_settings *settings, struct str url,
                       struct http_call call, struct answer *out, struct error *err)
{
    if (!send_call(arena, settings, url, call, out, err))
        return false;
    if (out->status != 200)
        return fail(err, ERR_RETRY, "%s answers with the status %ld", url.ptr, out->status);
    return json_is(out->json, JSON_OBJECT) ||
           fail(err, ERR_RETRY, "%s does not answer with a JSON object", url.ptr);
}

static struct str endpoint(const struct provider *provider, const char *name)
{
    return json_get_string(provider->metadata, name);
}

bool provider_offers(const struct provider *provider, const char *list, const char *words)
{
    JSON_EACH (item, json_get(provider->metadata, list))
        if (str_is_among(item->text, words))
            return true;
    return false;
}

static bool check_endpoint(const struct provider *provider, const char *name, struct error *err)
{
    const struct str url = endpoint(provider, name);
    const bool is_secure = url_is_https(url) || !url_is_https(provider->settings->issuer);
    return (str_is_name(url, ":/.-_~%[]?&=+,;@", 2 * KIB) && is_secure &&
            curl_util_check_url(name, url, err)) ||
           fail(err, ERR_RETRY, "the provider's %s is missing, or is no https URL", name);
}

static bool check_metadata(const struct provider *provider, struct error *err)
{
    const struct str issuer = json_get_string(provider->metadata, "issuer");
    if (!str_equal(issuer, provider->settings->issuer))
        return fail(err, ERR_RETRY,
                    "the provider calls itself \"%.*s\"; oidc.issuer has to be exactly that",
                    STR_ARG(str_slice(issuer, 0, 256)));
    return check_endpoint(provider, "authorization_endpoint", err) &&
           check_endpoint(provider, "token_endpoint", err) &&
           check_endpoint(provider, "jwks_uri", err) &&
           (!endpoint(provider, "userinfo_endpoint").len ||
            check_endpoint(provider, "userinfo_endpoint", err));
}

static bool recall_metadata(struct arena *arena, const struct json **out, struct error *err)
{
    struct str text = {0};
    pthread_mutex_lock(&discovery.lock);
    const bool found = clock_monotonic_ms() < discovery.ends_at &&
                       buf_finish(&discovery.text, &text, err) &&
                       json_parse(arena, text, JSON_REQUEST_DEPTH, out, err);
    pthread_mutex_unlock(&discovery.lock);
    return found;
}

static void keep_metadata(struct str text)
{
    pthread_mutex_lock(&discovery.lock);
    buf_clear(&discovery.text);
    buf_add(&discovery.text, text);
    discovery.ends_at = clock_monotonic_ms() + DISCOVERY_LIFE_MS;
    pthread_mutex_unlock(&discovery.lock);
}

bool provider_discover(struct arena *arena, const struct oidc_settings *settings,
                       struct provider *out, struct error *err)
{
    out->settings = settings;
    if (recall_metadata(arena, &out->metadata, err))
        return true;
    struct str url = {0};
    struct answer answer = {0};
    if (!arena_printf(arena, &url, err, "%s%s.well-known/openid-configuration",
                      settings->issuer.ptr, str_ends(settings->issuer, STR("/")) ? "" : "/") ||
        !get_object(arena, settings, url, (struct http_call){0}, &answer, err))
        return false;
    out->metadata = answer.json;
    if (!check_metadata(out, err))
        return false;
    keep_metadata(answer.text);
    return true;
}

static void add_field(struct buf *out, const char *name, struct str value)
{
    buf_printf(out, "&%s=", name);
    url_add_encoded(out, value);
}

static void add_scopes(struct buf *out, const struct provider *provider)
{
    const struct str_list scopes = provider->settings->scopes;
    buf_add_text(out, "&scope=openid");
    if (scopes.count == 0)
        buf_printf(out, "%%20profile%%20email%s",
                   provider_offers(provider, "scopes_supported", "groups") ? "%20groups" : "");
    for (size_t i = 0; i < scopes.count; i++)
        if (!str_is(scopes.items[i], "openid")) {
            buf_add_text(out, "%20");
            url_add_encoded(out, scopes.items[i]);
        }
}

bool provider_signin_url(struct arena *arena, const struct provider *provider,
                         const struct provider_flow *flow, struct str state, struct str *out,
                         struct error *err)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char challenge[2 * sizeof hash];
    crypto_hash_sha256(hash, (const unsigned char *)flow->verifier.hex,
                       sizeof flow->verifier.hex - 1);
    sodium_bin2base64(challenge, sizeof challenge, hash, sizeof hash,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);

    const struct str base = endpoint(provider, "authorization_endpoint");
    CLEANUP(buf_release) struct buf url = buf_with_limit(FIELDS_BYTES);
    buf_printf(&url, "%s%cresponse_type=code", base.ptr, str_has(base, '?') ? '&' : '?');
    add_field(&url, "client_id", provider->settings->client_id);
    add_field(&url, "redirect_uri", provider->settings->redirect_uri);
    add_scopes(&url, provider);
    add_field(&url, "state", state);
    buf_printf(&url, "&nonce=%s&code_challenge=%s&code_challenge_method=S256&max_age=%s",
               flow->nonce.hex, challenge, flow->asks_again ? "0&prompt=login" : ANY_AGE);
    return arena_copy_buf(arena, &url, out, err);
}

static bool post_code(struct arena *arena, const struct provider *provider, struct str code,
                      const struct digest *verifier, struct answer *out, struct error *err)
{
    static const char methods[] = "token_endpoint_auth_methods_supported";
    const struct oidc_settings *settings = provider->settings;
    const bool uses_header =
        settings->client_secret.len && (provider_offers(provider, methods, "client_secret_basic") ||
                                        !provider_offers(provider, methods, "client_secret_post"));
    CLEANUP(buf_wipe) struct buf form = buf_with_limit(FIELDS_BYTES);
    buf_printf(&form, "grant_type=authorization_code&code_verifier=%s", verifier->hex);
    add_field(&form, "code", code);
    add_field(&form, "redirect_uri", settings->redirect_uri);
    if (!uses_header)
        add_field(&form, "client_id", settings->client_id);
    if (!uses_header && settings->client_secret.len)
        add_field(&form, "client_secret", settings->client_secret);

    struct str header = {0};
    struct http_call call = {.headers = {&header, uses_header ? 1 : 0}};
    return (!uses_header ||
            http_client_login(arena, settings->client_id, settings->client_secret, &header, err)) &&
           buf_finish(&form, &call.form, err) &&
           send_call(arena, settings, endpoint(provider, "token_endpoint"), call, out, err);
}

static bool is_bad_code(const struct answer *answer)
{
    return str_is(json_get_string(answer->json, "error"), "invalid_grant");
}

static bool explain_refusal(const struct answer *answer, struct error *err)
{
    const struct str error = json_get_string(answer->json, "error");
    if (is_bad_code(answer))
        return fail(err, ERR_INVALID,
                    "the provider's code is used up, too old or of another sign-in");
    if (answer->status == 401 || str_is_among(error, "invalid_client unauthorized_client"))
        return fail(err, ERR_RETRY, "the provider refuses oidc.client_id or oidc.client_secret");
    return fail(err, ERR_RETRY, "the provider's token endpoint answers with the status %ld %s",
                answer->status, str_is_name(error, "_", 64) ? error.ptr : "");
}

bool provider_try_client(struct arena *arena, const struct provider *provider, struct error *err)
{
    const struct digest made_up = digest_random();
    struct answer answer = {0};
    return post_code(arena, provider, str_from(made_up.hex), &made_up, &answer, err) &&
           (is_bad_code(&answer) || explain_refusal(&answer, err));
}

bool provider_keys(struct arena *arena, const struct provider *provider, const struct json **out,
                   struct error *err)
{
    struct answer answer = {0};
    if (!get_object(arena, provider->settings, endpoint(provider, "jwks_uri"),
                    (struct http_call){0}, &answer, err))
        return false;
    *out = answer.json;
    return true;
}

/* A failure here must not look like a person who has lost their groups. */
static bool add_userinfo(struct arena *arena, const struct provider *provider,
                         struct str access_token, struct claims *claims, struct error *err)
{
    const struct str url = endpoint(provider, "userinfo_endpoint");
    if (url.len == 0 || claims_are_complete(provider->settings, claims))
        return true;
    if (!str_is_name(access_token, "-._~+/=!*$:|", FIELDS_BYTES))
        return fail(err, ERR_RETRY, "the provider's access token is missing or malformed");
    struct str header = {0};
    struct answer answer = {0};
    if (!arena_printf(arena, &header, err, "Authorization: Bearer %s", access_token.ptr) ||
        !get_object(arena, provider->settings, url, (struct http_call){.headers = {&header, 1}},
                    &answer, err))
        return false;
    claims->userinfo = answer.json;
    return str_equal(json_get_string(answer.json, "sub"), claims->token.subject) ||
           fail(err, ERR_INVALID, "the provider's user info is about somebody else");
}

bool provider_redeem(struct arena *arena, const struct provider *provider,
                     const struct provider_flow *flow, struct str code, struct claims *out,
                     struct error *err)
{
    struct answer answer = {0};
    struct id_token_terms terms = {.issuer = provider->settings->issuer,
                                   .client_id = provider->settings->client_id,
                                   .nonce = str_from(flow->nonce.hex)};
    *out = (struct claims){0};
    if (!post_code(arena, provider, code, &flow->verifier, &answer, err) ||
        (answer.status != 200 && !explain_refusal(&answer, err)) ||
        !provider_keys(arena, provider, &terms.keys, err))
        return false;
    terms.now = clock_now();
    return id_token_check(arena, json_get_string(answer.json, "id_token"), &terms, &out->token,
                          err) &&
           add_userinfo(arena, provider, json_get_string(answer.json, "access_token"), out, err);
}
