#include "warden/web/connection_limit.h"

#include <stdlib.h>

struct connection_limit {
    struct str_list proxies;
    int64_t cap;
    size_t count, capacity;
    struct in6_addr origins[]; /* one for each connection */
};

static struct in6_addr origin_of(const struct sockaddr *address)
{
    const struct peer peer = peer_of_socket(address);
    return peer_origin(&peer).bytes;
}

struct connection_limit *connection_limit_new(const struct config *config, size_t max_connections)
{
    struct connection_limit *census =
        calloc(1, sizeof *census + max_connections * sizeof *census->origins);
    if (census) {
        census->proxies = config_list(config, "trusted_proxies");
        census->cap = config_number(config, "connections_per_address");
        census->capacity = max_connections;
    }
    return census;
}

bool connection_limit_admits(const struct connection_limit *census, const struct sockaddr *address)
{
    const struct peer peer = peer_of_socket(address);
    if (peer_is_localhost(&peer) || peer_is_among(&peer, census->proxies))
        return true;
    const struct in6_addr origin = origin_of(address);
    int64_t open = 0;
    for (size_t i = 0; i < census->count; i++)
        open += IN6_ARE_ADDR_EQUAL(&census->origins[i], &origin);
    return open < census->cap;
}

void connection_limit_add(struct connection_limit *census, const struct sockaddr *address)
{
    if (census->count < census->capacity)
        census->origins[census->count++] = origin_of(address);
}

void connection_limit_remove(struct connection_limit *census, const struct sockaddr *address)
{
    const struct in6_addr origin = origin_of(address);
    for (size_t i = 0; i < census->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&census->origins[i], &origin)) {
            census->origins[i] = census->origins[--census->count];
            return;
        }
}
