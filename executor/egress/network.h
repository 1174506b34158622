/* network - where a job, or a tool that works for it, may connect: an action's `network`.
 *
 * Trust:   hosts that are asked for are hostile, and so is what DNS answers.
 * Memory:  a network points into the JSON tree and the arena.
 * Errors:  ERR_INVALID, with a sentence for the agent, for what is not permitted; ERR_RETRY for a
 *          name that does not resolve.
 * Threads: a network never changes once parsed.
 */
#pragma once
#include "common/json.h"

#include <netinet/in.h>

/* A host is spelled as in common/host.h. */
struct network_endpoint {
    struct str host;
    uint16_t port;
};

struct network_door {
    uint16_t port; /* on the job's loopback */
    bool tls;
    struct network_endpoint target;
    struct str authority; /* for the Host header */
    struct str path;      /* which requests stay beneath; with no last slash */
    struct str ca;        /* or empty */
    const struct json *auth, *methods, *paths, *addresses; /* or NULL */
};

struct network {
    struct network_endpoint *tunnels; /* their hosts are patterns */
    struct network_door *doors;
    size_t tunnel_count, door_count;
};

MUST_CHECK bool network_parse(struct arena *arena, const struct json *list,
                              const struct network **out, struct error *err);

/* Numeric addresses, IPv6 without brackets. Dial these, and never look the name up again. */
struct network_route {
    char addresses[8][INET6_ADDRSTRLEN];
    size_t count; /* at least 1 */
};

/* Checks that host:port is permitted, resolves it once, and keeps the addresses that are public or
 * are themselves permitted with this port. */
MUST_CHECK bool network_route(const struct network *network, struct str host, uint16_t port,
                              struct network_route *out, struct error *err);
/* The same for a door's target. */
MUST_CHECK bool network_route_door(const struct network *network, const struct network_door *door,
                                   struct network_route *out, struct error *err);

struct curl_slist;
/* Adds to a list for CURLOPT_RESOLVE, so that libcurl dials the route and asks no resolver. */
MUST_CHECK bool network_pin(struct network_endpoint target, const struct network_route *route,
                            struct curl_slist **pins, struct error *err);
