#include "executor/egress/connection_log.h"

#include <stdio.h>

void connection_log_add(struct connection_log *connections, struct network_endpoint endpoint)
{
    size_t i = 0;
    while (i < connections->count && !(connections->items[i].port == endpoint.port &&
                                       str_is(endpoint.host, connections->items[i].host)))
        i++;
    if (i == ARRAY_LEN(connections->items)) {
        connections->unlisted++;
        return;
    }
    if (i == connections->count) {
        snprintf(connections->items[i].host, sizeof connections->items[i].host, "%.*s",
                 STR_ARG(endpoint.host));
        connections->items[i].port = endpoint.port;
        connections->count++;
    }
    connections->items[i].count++;
}

void connection_log_put(const struct connection_log *connections, struct filter *filter,
                        struct buf *out)
{
    if (!connections->count)
        return;
    json_open(out, "connections", '[');
    for (size_t i = 0; i < connections->count; i++) {
        json_open(out, NULL, '{');
        filter_put_string(filter, out, "host", str_from(connections->items[i].host));
        json_put_int(out, "port", connections->items[i].port);
        json_put_int(out, "count", connections->items[i].count);
        json_close(out, '}');
    }
    json_close(out, ']');
    if (connections->unlisted)
        json_put_int(out, "unlisted_connections", connections->unlisted);
}
