/* A cell's ways out. */
#include "common/host.h"
#include "warden/cli/cell/cell.h"
#include "warden/policy/cell_spec.h"
#include "warden/policy/syntax/url.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

/* The operator named this host, so what it stands for now is granted even if that is private. */
static void put_addresses(struct buf *out, const char *host)
{
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return;
    json_open(out, "addresses", '[');
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char bare[INET6_ADDRSTRLEN], address[INET6_ADDRSTRLEN + 2];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, bare, sizeof bare, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        snprintf(address, sizeof address, each->ai_family == AF_INET6 ? "[%s]" : "%s", bare);
        json_put_text(out, NULL, address);
    }
    json_close(out, ']');
}

static bool put_ca(struct buf *out, const char *what, const char *path, struct error *err)
{
    CLEANUP(freep) char *real = path ? realpath(path, NULL) : NULL;
    if (path && !real)
        return fail_errno(err, "%s %s", what, path);
    json_put_optional(out, "ca", str_from(real));
    return true;
}

/* Leaves the door's object open. */
static bool open_door(struct arena *arena, struct buf *out, int port, const char *what,
                      const char *to, struct error *err)
{
    struct url url;
    if (!url_parse(arena, str_from(to), &url, err))
        return fail(err, err->kind, "%s %s", what, err->text);
    if (!str_is_among(url.scheme, "https http") || strpbrk(to, "?#"))
        return fail(err, ERR_INVALID, "%s must be an https or http URL with no query", what);
    if (!arena_copy(arena, url.host, &url.host, err))
        return false;
    json_open(out, NULL, '{');
    json_put_int(out, "door", port);
    json_put_string(out, "to", url.text);
    if (!host_is_address(url.host))
        put_addresses(out, url.host.ptr);
    return true;
}

static void put_auth(struct buf *out, const char *secret, const char *header)
{
    json_open(out, "auth", '{');
    json_put_text(out, "secret", secret);
    json_put_optional(out, "header", str_from(header));
    json_close(out, '}');
}

static bool put_warden_door(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                            struct error *err)
{
    if (!open_door(arena, out, CELL_WARDEN_PORT, "the setting `url`", plan->warden_url, err) ||
        !put_ca(out, "the setting `tls.ca`,", config_text(plan->config, "tls.ca"), err))
        return false;
    put_auth(out, CELL_WARDEN_SECRET, NULL);
    json_put_raw(out, "paths", STR("[\"/v1/requests\",\"/v1/tools\",\"/mcp\"]"));
    json_close(out, '}');
    return true;
}

static bool put_model_door(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                           const struct json *declared, struct error *err)
{
    const struct cell_flags *flags = &plan->flags;
    if (declared)
        json_open(out, NULL, '{');
    else if (!open_door(arena, out, CELL_MODEL_PORT, "--model-url", flags->model_url, err) ||
             !put_ca(out, "--model-ca", flags->model_ca, err))
        return false;
    JSON_EACH (member, declared)
        json_put_value(out, member->key.ptr, member);
    const bool is_bearer = str_is_caseless(str_from(flags->key_header), "Authorization");
    if (flags->key_file || flags->key_variable)
        put_auth(out, CELL_MODEL_SECRET, is_bearer ? NULL : flags->key_header);
    json_close(out, '}');
    return true;
}

bool cell_put_network(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                      struct error *err)
{
    const struct json *model = cell_declared_model(plan->terms);
    json_open(out, "network", '[');
    JSON_EACH (item, json_get(json_get(plan->terms, "sandbox"), "network"))
        if (item != model)
            json_put_value(out, NULL, item);
    if ((plan->warden_url && !put_warden_door(arena, out, plan, err)) ||
        (plan->has_model && !put_model_door(arena, out, plan, model, err)))
        return false;
    json_close(out, ']');
    return true;
}
