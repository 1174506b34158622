#include "executor/egress/network.h"

#include "common/door.h"
#include "common/host.h"
#include "executor/egress/address.h"
#include "executor/schema_check.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static bool parse_tunnel(struct arena *arena, struct str text, struct network *network,
                         struct error *err)
{
    struct network_endpoint *tunnel =
        ARENA_PUSH(arena, network->tunnels, network->tunnel_count, err);
    return (tunnel && host_split_port(text, &tunnel->host, &tunnel->port, err) &&
            host_parse_pattern(arena, tunnel->host, &tunnel->host, err)) ||
           fail(err, err->kind, "the network grant \"%.*s\" %s", STR_ARG(text), err->text);
}

static bool parse_target(struct arena *arena, struct str to, struct network_door *door,
                         struct error *err)
{
    door->tls = str_starts(to, STR("https://"));
    if (!(door->tls || str_starts(to, STR("http://"))) ||
        !str_is_name(to, "-._~!$&'()*+,;=:@/%[]", 8 * KIB))
        return fail(err, ERR_INVALID, "must be an https or http URL with no query");
    const struct str rest = str_skip(to, str_find(to, STR("//")) + 2);
    door->authority = str_slice(rest, 0, str_find(rest, STR("/")));
    door->path = str_skip(rest, door->authority.len);
    while (str_ends(door->path, STR("/")))
        door->path.len--;
    door->target.port = door->tls ? 443 : 80;
    return host_split_port(door->authority, &door->target.host, &door->target.port, err) &&
           host_parse(arena, door->target.host, &door->target.host, err);
}

static bool check_door_keys(const struct json *item, struct error *err)
{
    return schema_check_keys(item, "a door", "door to ca auth methods paths addresses", err) &&
           schema_check_type(item, "a door", "to ca", JSON_STRING, err) &&
           schema_check_type(item, "a door", "auth", JSON_OBJECT, err) &&
           schema_check_type(item, "a door", "methods paths addresses", JSON_ARRAY, err);
}

static bool parse_door(struct arena *arena, const struct json *item, struct network *network,
                       struct error *err)
{
    int64_t port = 0;
    if (!json_get_int(item, "door", &port) || port < DOOR_LOWEST_PORT || port > UINT16_MAX ||
        port == DOOR_PROXY_PORT)
        return fail(err, ERR_INVALID, "a door needs a port from %d up, other than %d",
                    DOOR_LOWEST_PORT, DOOR_PROXY_PORT);
    if (network->door_count == DOOR_MAX_COUNT)
        return fail(err, ERR_INVALID, "a job can have at most %d doors", DOOR_MAX_COUNT);
    struct network_door *door = ARENA_PUSH(arena, network->doors, network->door_count, err);
    if (!door || !check_door_keys(item, err))
        return false;
    *door = (struct network_door){.port = (uint16_t)port,
                                  .ca = json_get_string(item, "ca"),
                                  .auth = json_get(item, "auth"),
                                  .methods = json_get(item, "methods"),
                                  .paths = json_get(item, "paths"),
                                  .addresses = json_get(item, "addresses")};
    return parse_target(arena, json_get_string(item, "to"), door, err) ||
           fail(err, err->kind, "the `to` of door %u %s", door->port, err->text);
}

bool network_parse(struct arena *arena, const struct json *list, const struct network **out,
                   struct error *err)
{
    if (list && list->type != JSON_ARRAY)
        return fail(err, ERR_INVALID, "sandbox.network must be a list");
    struct network *network = ARENA_NEW(arena, struct network, 1, err);
    if (!network)
        return false;
    JSON_EACH (item, list)
        if (!(item->type == JSON_STRING ? parse_tunnel(arena, item->text, network, err)
                                        : parse_door(arena, item, network, err)))
            return false;
    *out = network;
    return true;
}

static bool has_tunnel(const struct network *network, struct str host, uint16_t port)
{
    for (size_t i = 0; i < network->tunnel_count; i++)
        if (network->tunnels[i].port == port && host_matches(network->tunnels[i].host, host))
            return true;
    return false;
}

static bool may_dial(const struct network *network, const struct json *also, const char *address,
                     uint16_t port)
{
    char host[INET6_ADDRSTRLEN + 2];
    snprintf(host, sizeof host, strchr(address, ':') ? "[%s]" : "%s", address);
    JSON_EACH (item, also)
        if (str_is(item->text, host))
            return true;
    return address_classify(str_from(address)) == ADDRESS_PUBLIC ||
           has_tunnel(network, str_from(host), port);
}

/* Of a name that is permitted. `also` lists further addresses that it may stand for. *refused is
 * the class of one that was left out. */
static bool look_up(const struct network *network, struct network_endpoint target,
                    const struct json *also, struct network_route *out, enum address_class *refused,
                    struct error *err)
{
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    const int code =
        getaddrinfo(target.host.ptr, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return fail(err, ERR_RETRY, "cannot resolve %s: %s%s", target.host.ptr, gai_strerror(code),
                    out->proxy ? "; if only the outbound proxy can, set proxy.resolves_names" : "");
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char address[INET6_ADDRSTRLEN];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, address, sizeof address, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        if (!may_dial(network, also, address, target.port))
            *refused = address_classify(str_from(address));
        else if (out->count < ARRAY_LEN(out->addresses))
            memcpy(out->addresses[out->count++], address, sizeof address);
    }
    return true;
}

/* If some addresses are exceptions to the proxy, the route is direct and has only those. */
static void prefer_direct(struct network_route *route)
{
    size_t direct = 0;
    for (size_t i = 0; route->proxy && i < route->count; i++)
        if (!outbound_proxy_for(str_from(route->addresses[i])))
            memmove(route->addresses[direct++], route->addresses[i], INET6_ADDRSTRLEN);
    if (direct) {
        route->count = direct;
        route->proxy = NULL;
    }
}

static bool resolve(const struct network *network, struct network_endpoint target,
                    const struct json *also, struct network_route *out, struct error *err)
{
    const struct str host = target.host;
    *out = (struct network_route){.proxy = outbound_proxy_for(host)};
    if (host_is_address(host)) {
        const struct str bare = host.ptr[0] == '[' ? str_slice(host, 1, host.len - 1) : host;
        snprintf(out->addresses[out->count++], INET6_ADDRSTRLEN, "%.*s", STR_ARG(bare));
        return true;
    }

    enum address_class refused = ADDRESS_NONE;
    if (!look_up(network, target, also, out, &refused, err))
        return out->proxy && out->proxy->resolves_names;
    prefer_direct(out);
    const bool by_name = out->proxy && out->proxy->resolves_names;
    /* The address itself is not for the agent to learn. */
    if (out->count == 0 || (by_name && refused != ADDRESS_NONE))
        return fail(err, ERR_INVALID, "%s:%u resolves to %s, which has to be granted as an address",
                    host.ptr, target.port, address_class_name(refused));
    if (by_name)
        out->count = 0;
    return true;
}

bool network_route(const struct network *network, struct str host, uint16_t port,
                   struct network_route *out, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * KIB);
    struct network_endpoint target = {.port = port};
    const bool is_plain = host_parse(&arena, host, &target.host, err);
    if (is_plain && has_tunnel(network, target.host, port))
        return resolve(network, target, NULL, out, err);

    const enum address_class class = address_classify(host);
    if (class == ADDRESS_NONE || class == ADDRESS_PUBLIC)
        return fail(err, ERR_INVALID, "%.*s:%u is not in this tool's network grant", STR_ARG(host),
                    port);
    return fail(err, ERR_INVALID, "%.*s:%u is %s%s, and is not in this tool's network grant",
                STR_ARG(host), port, address_class_name(class),
                is_plain ? "" : " in an unusual spelling");
}

bool network_route_door(const struct network *network, const struct network_door *door,
                        struct network_route *out, struct error *err)
{
    return resolve(network, door->target, door->addresses, out, err);
}

static void add_address(struct buf *out, const char *address)
{
    buf_printf(out, strchr(address, ':') ? "[%s]" : "%s", address);
}

bool network_dial(CURL *curl, struct network_endpoint target, const char *ca,
                  struct network_route *route, struct curl_slist **pins)
{
    if (!curl_util_secure(curl, ca, route->proxy))
        return false;
    if (route->count == 0)
        return route->proxy;
    CLEANUP(buf_release) struct buf entry = buf_with_limit(KIB);
    if (route->proxy) {
        buf_add_text(&entry, "::");
        add_address(&entry, route->addresses[route->tried++]);
        buf_printf(&entry, ":%u", target.port);
    } else if (host_is_address(target.host)) {
        return true;
    } else {
        buf_printf(&entry, "%.*s:%u", STR_ARG(target.host), target.port);
        for (size_t i = 0; i < route->count; i++) {
            buf_add_byte(&entry, i ? ',' : ':');
            add_address(&entry, route->addresses[i]);
        }
    }
    struct str text;
    struct error ignored;
    curl_slist_free_all(TAKE(*pins));
    return buf_finish(&entry, &text, &ignored) && curl_util_list_add(pins, text.ptr, &ignored) &&
           !(route->proxy ? curl_easy_setopt(curl, CURLOPT_CONNECT_TO, *pins)
                          : curl_easy_setopt(curl, CURLOPT_RESOLVE, *pins));
}

bool network_has_next(CURL *curl, const struct network_route *route)
{
    long status = 0;
    return route->proxy && route->tried < route->count &&
           !curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &status) && status >= 500;
}
