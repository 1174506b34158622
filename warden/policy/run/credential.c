#include "warden/policy/run/credential.h"

#include "common/io.h"
#include "common/json.h"
#include "common/secret.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_MAX_BYTES = 64 };

static bool frames_the_request(struct str header)
{
    static const char *const names[] = {"Host", "Content-Length", "Transfer-Encoding",
                                        "Connection"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (str_is_caseless(header, names[i]))
            return true;
    return false;
}

static bool load_auth(const struct node *map, struct credential *out, struct error *err)
{
    const struct node *secret = NULL;
    if (!node_expect_keys(map, "secret user header", err) ||
        !node_require(map, "secret", &secret, err))
        return false;
    const struct node *user = node_get(map, "user"), *header = node_get(map, "header");
    if (!node_text(secret, &out->secret, err) || !node_text(user, &out->user, err) ||
        !node_text(header, &out->header, err))
        return false;
    if (!secret_is_name(out->secret))
        return node_fail(secret, err, "expected the name of a secret, as in {secret: billing}");
    if (user && header)
        return node_fail(header->key, err, "auth takes user or header, not both; remove one");
    if (user && (!out->user.len || text_has_control(out->user) || str_has(out->user, ':')))
        return node_fail(user, err, "expected a user's name, with no colon or control character");
    if (header &&
        (!str_is_name(out->header, "_-", NAME_MAX_BYTES) || frames_the_request(out->header)))
        return node_fail(header, err, "expected the name of a header for a key, like X-Api-Key");
    return true;
}

/* The file is the executor's to read, and need not exist where the rules are loaded. */
static bool load_ca(struct arena *arena, const struct node *node, struct str *out,
                    struct error *err)
{
    struct str folder;
    if (!node_text(node, out, err))
        return false;
    if (!out->len || text_has_control(*out))
        return node_fail(node, err, "expected the path of a file of certificates, like ca.pem");
    if (str_starts(*out, STR("/")))
        return true;
    if (!io_beside(arena, node->file, STR("."), &folder, err))
        return false;
    CLEANUP(freep) char *real = realpath(folder.ptr, NULL);
    if (!real) {
        error_set_errno(err, "cannot find %s", folder.ptr);
        return node_blame(node, err);
    }
    return arena_printf(arena, out, err, "%s/%.*s", strcmp(real, "/") == 0 ? "" : real,
                        STR_ARG(node->text));
}

bool credential_load(struct arena *arena, const struct node *map, struct credential *out,
                     struct error *err)
{
    *out = (struct credential){0};
    const struct node *auth = node_get(map, "auth"), *ca = node_get(map, "ca");
    return (!auth || load_auth(auth, out, err)) && (!ca || load_ca(arena, ca, &out->ca, err));
}

bool credential_check_url(const struct node *map, struct str url, struct error *err)
{
    const struct node *ca = node_get(map, "ca");
    return !ca || !str_starts(url, STR("http://")) ||
           node_fail(ca, err, "ca does nothing for http; use https");
}

void credential_put(struct buf *out, const struct credential *credential)
{
    if (credential->secret.len) {
        json_open(out, "auth", '{');
        json_put_string(out, "secret", credential->secret);
        json_put_optional(out, "user", credential->user);
        json_put_optional(out, "header", credential->header);
        json_close(out, '}');
    }
    json_put_optional(out, "ca", credential->ca);
}
