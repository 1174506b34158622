#include "warden/notify/signed_post.h"
#include "common/clock.h"
#include "common/digest.h"
#include "warden/notify/endpoint.h"

#include <inttypes.h>
#include <sodium.h>

#define SECRET_PREFIX STR("whsec_")
enum { SHORTEST_KEY = 24, LONGEST_KEY = 64, OWN_HEADERS = 3 };

bool signed_post_key(struct arena *arena, const struct config *config, const char *name,
                     struct str *out, struct error *err)
{
    struct str secret = {0};
    unsigned char *key = ARENA_NEW(arena, unsigned char, LONGEST_KEY, err);
    *out = (struct str){(const char *)key, 0};
    if (!key || !endpoint_setting(arena, config, name, &secret, err))
        return false;
    if (!secret.len)
        return true;
    if (str_starts(secret, SECRET_PREFIX))
        secret = str_skip(secret, SECRET_PREFIX.len);
    return (sodium_base642bin(key, LONGEST_KEY, secret.ptr, secret.len, NULL, &out->len, NULL,
                              sodium_base64_VARIANT_ORIGINAL) == 0 &&
            out->len >= SHORTEST_KEY) ||
           fail(err, ERR_INVALID,
                "%s has to be whsec_ and the base64 of %d to %d bytes; make one with "
                "`echo whsec_$(openssl rand -base64 32)`",
                name, SHORTEST_KEY, LONGEST_KEY);
}

static bool sign(struct arena *arena, struct signed_post *post, struct error *err)
{
    const int64_t now = clock_now() / SECOND_MS;
    const struct str_list given = post->call.headers;
    struct str head = {0}, *headers = ARENA_NEW(arena, struct str, OWN_HEADERS + given.count, err);
    if (!headers || !arena_printf(arena, &head, err, "%.*s.%" PRId64 ".", STR_ARG(post->id), now))
        return false;
    for (size_t i = 0; i < given.count; i++)
        headers[OWN_HEADERS + i] = given.items[i];
    post->call.headers = (struct str_list){headers, OWN_HEADERS + given.count};

    const struct endpoint_mac mac = endpoint_mac(post->key, head, post->call.json);
    CLEANUP(buf_release) struct buf signature = buf_with_limit(KIB);
    buf_add_text(&signature, "webhook-signature: v1,");
    digest_add_base64(&signature, (struct str){mac.bytes, sizeof mac.bytes});
    return arena_printf(arena, &headers[0], err, "webhook-id: %.*s", STR_ARG(post->id)) &&
           arena_printf(arena, &headers[1], err, "webhook-timestamp: %" PRId64, now) &&
           arena_copy_buf(arena, &signature, &headers[2], err);
}

bool signed_post_send(struct arena *arena, struct signed_post post, int64_t *retry_after_ms,
                      struct error *err)
{
    struct http_reply reply = {0};
    if ((post.key.len && !sign(arena, &post, err)) ||
        !endpoint_post(arena, post.url, post.call, &reply, err))
        return false;
    *retry_after_ms = reply.retry_after_ms;
    return reply.status / 100 == 2 ||
           fail(err, ERR_RETRY, "the answer was HTTP %ld, not 2xx", reply.status);
}
