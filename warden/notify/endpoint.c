#include "warden/notify/endpoint.h"
#include "common/secret.h"
#include "common/urlencode.h"
#include "warden/notify/delivery.h"

#include <curl/curl.h>
#include <sodium.h>

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

bool endpoint_secret(struct arena *arena, const char *name, struct str value, struct str *out,
                     struct error *err)
{
    if (str_starts(value, STR("file:"))) {
        struct secret secret = {.name = str_from(name)};
        if (!str_starts(value, STR("file:/")))
            return fail(err, ERR_INVALID, "%s: the path after file: has to be absolute", name);
        if (!arena_copy(arena, str_skip(value, STR("file:").len), &secret.file, err) ||
            !secret_read(arena, &secret, &value, err))
            return false;
    }
    const struct str trimmed = str_trim(value);
    for (size_t i = 0; i < trimmed.len; i++)
        if (trimmed.ptr[i] <= ' ' || trimmed.ptr[i] > '~')
            return fail(err, ERR_INVALID, "%s has a space or a character that is not ASCII", name);
    return (trimmed.len || !value.len || fail(err, ERR_INVALID, "%s is blank", name)) &&
           arena_copy(arena, trimmed, out, err);
}

bool endpoint_setting(struct arena *arena, const struct config *config, const char *name,
                      struct str *out, struct error *err)
{
    return endpoint_secret(arena, name, str_from(config_text(config, name)), out, err);
}

bool endpoint_check_url(const char *name, struct str url, struct error *err)
{
    CLEANUP(curl_url_cleanupp) CURLU *parsed = curl_url();
    CLEANUP(curl_freep) char *host = NULL;
    const bool secure = str_starts(url, STR("https://"));
    if (!(secure || str_starts(url, STR("http://"))) || !parsed ||
        curl_url_set(parsed, CURLUPART_URL, url.ptr, 0) ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0))
        return fail(err, ERR_INVALID, "%s has to be a URL that starts with https://", name);
    return secure || str_is_among(str_from(host), "127.0.0.1 [::1] localhost") ||
           fail(err, ERR_INVALID, "%s has to use https, unless it is on this machine", name);
}

bool endpoint_post(struct arena *arena, struct str url, struct http_call call,
                   struct http_reply *reply, struct error *err)
{
    struct str origin = {0}, path = {0};
    if (!arena_copy(arena, url_origin(url), &origin, err) ||
        !arena_copy(arena, str_skip(url, origin.len), &path, err))
        return false;
    call.base_url = origin.ptr;
    call.path = path.ptr;
    call.timeout_ms = DELIVERY_TIMEOUT_MS;
    call.foreign = true;
    return http_send(arena, &call, reply, err);
}

struct endpoint_mac endpoint_mac(struct str key, struct str head, struct str body)
{
    struct endpoint_mac mac;
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.ptr, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)head.ptr, head.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)body.ptr, body.len);
    crypto_auth_hmacsha256_final(&state, (unsigned char *)mac.bytes);
    sodium_memzero(&state, sizeof state);
    return mac;
}
