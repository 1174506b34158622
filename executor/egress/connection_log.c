#include "executor/egress/connection_log.h"

#include <stdio.h>

void connection_log_add(struct connection_log *log, struct network_endpoint endpoint)
{
    size_t i = 0;
    while (i < log->count &&
           !(log->items[i].port == endpoint.port && str_is(endpoint.host, log->items[i].host)))
        i++;
    if (i == ARRAY_LEN(log->items)) {
        log->unlisted++;
        return;
    }
    if (i == log->count) {
        snprintf(log->items[i].host, sizeof log->items[i].host, "%.*s", STR_ARG(endpoint.host));
        log->items[i].port = endpoint.port;
        log->count++;
    }
    log->items[i].count++;
}

void connection_log_put(const struct connection_log *log, struct filter *filter, struct buf *out)
{
    if (!log->count)
        return;
    json_open(out, "connections", '[');
    for (size_t i = 0; i < log->count; i++) {
        json_open(out, NULL, '{');
        filter_put_string(filter, out, "host", str_from(log->items[i].host));
        json_put_int(out, "port", log->items[i].port);
        json_put_int(out, "count", log->items[i].count);
        json_close(out, '}');
    }
    json_close(out, ']');
    if (log->unlisted)
        json_put_int(out, "unlisted_connections", log->unlisted);
}
