#include "warden/notify/endpoint.h"
#include "common/curl_util.h"
#include "common/secret.h"
#include "common/text.h"
#include "common/urlencode.h"
#include "warden/notify/delivery.h"

#include <sodium.h>

bool endpoint_setting(struct arena *arena, const struct config *config, const char *name,
                      struct str *out, struct error *err)
{
    return secret_of_setting(arena, name, str_from(config_text(config, name)), out, err);
}

bool endpoint_read_route(struct arena *arena, const char *setting, struct str value,
                         struct notice_route *route, struct error *err)
{
    return secret_of_setting(arena, setting, value, &route->target, err) &&
           curl_util_check_url(setting, route->target, err);
}

bool endpoint_site(const struct config *config, struct str *out, struct error *err)
{
    const char *url = NULL;
    if (!config_require(config, "url", &url, err))
        return fail_context(err, "messages link to the warden's pages");
    *out = url_origin(str_from(url));
    return !text_has_control(*out) || fail(err, ERR_INVALID, "url has a control character");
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
