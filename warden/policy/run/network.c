#include "warden/policy/run/network.h"

#include "common/door.h"
#include "common/host.h"
#include "common/json.h"
#include "warden/policy/condition.h"
#include "warden/policy/names.h"
#include "warden/policy/run/credential.h"
#include "warden/policy/syntax/url.h"

struct door_spec {
    int64_t port;
    struct str to;
    struct credential credential;
    struct str_list methods;
    struct names addresses;
};

struct network_spec {
    struct names tunnels; /* host:port */
    struct door_spec *doors;
    size_t door_count;
};

bool network_add_tunnel(struct arena *arena, struct network_spec *network, struct str host,
                        uint16_t port, struct error *err)
{
    struct str text;
    return arena_printf(arena, &text, err, "%.*s:%u", STR_ARG(host), port) &&
           names_add_once(arena, &network->tunnels, text, err);
}

static bool load_tunnel(struct arena *arena, const struct node *node, struct network_spec *network,
                        struct error *err)
{
    struct str host;
    uint16_t port = 0;
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    if (!host_split_port(node->text, &host, &port, err) ||
        !host_parse_pattern(arena, host, &host, err))
        return condition_blame(node, err);
    return network_add_tunnel(arena, network, host, port, err);
}

static bool load_target(struct arena *arena, const struct node *map, struct door_spec *door,
                        struct error *err)
{
    const struct node *to = NULL;
    struct url url;
    if (!node_require(map, "to", &to, err) || !node_expect(to, NODE_SCALAR, err))
        return false;
    if (!url_parse(arena, to->text, &url, err))
        return condition_blame(to, err);
    if (!str_is_among(url.scheme, "https http") || str_has(to->text, '?') ||
        str_has(to->text, '#') || str_has(to->text, '$'))
        return node_fail(to, err,
                         "expected a fixed https or http URL with no query, like "
                         "https://api.example.org/v1");
    door->to = url.text;
    return credential_check_url(map, url.text, err);
}

static bool load_methods(struct arena *arena, const struct node *node, struct door_spec *door,
                         struct error *err)
{
    if (!node_texts(arena, node, &door->methods, err))
        return false;
    if (node && !door->methods.count)
        return node_fail(node, err, "no request could pass; list methods, or remove the key");
    for (size_t i = 0; i < door->methods.count; i++)
        if (!str_is_among(door->methods.items[i], DOOR_METHODS))
            return node_fail(node, err, "a door's methods are among " DOOR_METHODS ", not \"%.*s\"",
                             STR_ARG(door->methods.items[i]));
    return true;
}

static bool load_addresses(struct arena *arena, const struct node *list, struct door_spec *door,
                           struct error *err)
{
    if (list && !node_expect(list, NODE_LIST, err))
        return false;
    NODE_EACH (node, list) {
        struct str *address = ARENA_PUSH(arena, door->addresses.items, door->addresses.count, err);
        if (!address || !node_expect(node, NODE_SCALAR, err))
            return false;
        if (!host_parse(arena, node->text, address, err) || !host_is_address(*address))
            return node_fail(node, err, "expected an address, like 10.0.0.1 or '[fd00::1]'");
    }
    return true;
}

static bool load_door(struct arena *arena, const struct node *map, struct network_spec *network,
                      struct error *err)
{
    const struct node *port = NULL;
    if (network->door_count == DOOR_MAX_COUNT)
        return node_fail(map, err, "a job can have at most %d doors", DOOR_MAX_COUNT);
    struct door_spec *door = ARENA_PUSH(arena, network->doors, network->door_count, err);
    if (!door || !node_expect_keys(map, "door to auth ca methods addresses", err) ||
        !node_require(map, "door", &port, err) ||
        !node_int(port, DOOR_LOWEST_PORT, UINT16_MAX, &door->port, err))
        return false;
    if (door->port == DOOR_PROXY_PORT)
        return node_fail(port, err, "port %d is the proxy's; use another", DOOR_PROXY_PORT);
    for (const struct door_spec *earlier = network->doors; earlier < door; earlier++)
        if (earlier->port == door->port)
            return node_fail(port, err, "two doors are at port %d; move one", (int)door->port);
    return credential_load(arena, map, &door->credential, err) &&
           load_target(arena, map, door, err) &&
           load_methods(arena, node_get(map, "methods"), door, err) &&
           load_addresses(arena, node_get(map, "addresses"), door, err);
}

bool network_load(struct arena *arena, const struct node *list, struct network_spec **out,
                  struct error *err)
{
    *out = ARENA_NEW(arena, struct network_spec, 1, err);
    if (!*out || (list && !node_expect(list, NODE_LIST, err)))
        return false;
    NODE_EACH (node, list)
        if (!(node->kind == NODE_MAP ? load_door : load_tunnel)(arena, node, *out, err))
            return false;
    return true;
}

bool network_is_empty(const struct network_spec *network)
{
    return network->tunnels.count == 0 && network->door_count == 0;
}

void network_put(struct buf *out, const struct network_spec *network)
{
    json_open(out, "network", '[');
    for (size_t i = 0; i < network->tunnels.count; i++)
        json_put_string(out, NULL, network->tunnels.items[i]);
    for (size_t i = 0; i < network->door_count; i++) {
        const struct door_spec *door = &network->doors[i];
        json_open(out, NULL, '{');
        json_put_int(out, "door", door->port);
        json_put_string(out, "to", door->to);
        credential_put(out, &door->credential);
        if (door->methods.count)
            json_put_strings(out, "methods", door->methods);
        if (door->addresses.count)
            json_put_strings(out, "addresses", names_list(door->addresses));
        json_close(out, '}');
    }
    json_close(out, ']');
}
