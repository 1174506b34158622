#include "executor/egress/network.h"

#include "common/curl_util.h"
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

/* Of a target that is permitted. `also` lists further addresses that its name may stand for. */
static bool resolve(const struct network *network, struct network_endpoint target,
                    const struct json *also, struct network_route *out, struct error *err)
{
    const struct str host = target.host;
    *out = (struct network_route){0};
    if (host_is_address(host)) {
        const struct str bare = host.ptr[0] == '[' ? str_slice(host, 1, host.len - 1) : host;
        snprintf(out->addresses[out->count++], INET6_ADDRSTRLEN, "%.*s", STR_ARG(bare));
        return true;
    }

    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    const int code =
        getaddrinfo(host.ptr, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return fail(err, ERR_RETRY, "cannot resolve %s: %s", host.ptr, gai_strerror(code));
    enum address_class refused = ADDRESS_NONE;
    for (const struct addrinfo *each = found; each && out->count < ARRAY_LEN(out->addresses);
         each = each->ai_next) {
        char *address = out->addresses[out->count];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, address, INET6_ADDRSTRLEN, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        if (may_dial(network, also, address, target.port))
            out->count++;
        else
            refused = address_classify(str_from(address));
    }
    /* The address itself is not for the agent to learn. */
    return out->count > 0 ||
           fail(err, ERR_INVALID, "%s:%u resolves to %s, which has to be granted as an address",
                host.ptr, target.port, address_class_name(refused));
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

bool network_pin(struct network_endpoint target, const struct network_route *route,
                 struct curl_slist **pins, struct error *err)
{
    if (host_is_address(target.host))
        return true;
    CLEANUP(buf_release) struct buf entry = buf_with_limit(KIB);
    buf_printf(&entry, "%.*s:%u", STR_ARG(target.host), target.port);
    for (size_t i = 0; i < route->count; i++) {
        const char *address = route->addresses[i];
        buf_printf(&entry, strchr(address, ':') ? "%c[%s]" : "%c%s", i ? ',' : ':', address);
    }
    struct str text;
    return buf_finish(&entry, &text, err) && curl_util_list_add(pins, text.ptr, err);
}
