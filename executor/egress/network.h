/* network - where a job, or a tool that works for it, may connect: an action's `network`.
 *
 * Trust:   hosts that are asked for are hostile, and so is what DNS answers.
 * Memory:  a network points into the JSON tree and the arena.
 * Errors:  ERR_INVALID, with a sentence for the agent, for what is not permitted; ERR_RETRY for a
 *          name that does not resolve.
 * Threads: a network never changes once parsed.
 */
#pragma once
#include "common/curl_util.h"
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
    size_t count;                       /* 0 only if the proxy is to be given the name */
    const struct outbound_proxy *proxy; /* or NULL */
    size_t tried;                       /* of the addresses, through the proxy */
};

/* Checks that host:port is permitted, resolves it once, and keeps the addresses that are public or
 * are themselves permitted with this port. If the outbound proxy resolves names, it may choose any,
 * so all have to pass; a name that does not resolve here is left to it. */
MUST_CHECK bool network_route(const struct network *network, struct str host, uint16_t port,
                              struct network_route *out, struct error *err);
/* The same for a door's target. */
MUST_CHECK bool network_route_door(const struct network *network, const struct network_door *door,
                                   struct network_route *out, struct error *err);

/* curl_util_secure(), and has libcurl dial the route and ask no resolver about the target. *pins is
 * the caller's to free, after the handle. False if libcurl refuses. */
MUST_CHECK bool network_dial(CURL *curl, struct network_endpoint target, const char *ca,
                             struct network_route *route, struct curl_slist **pins);
/* After a failure: whether the proxy could not reach one address, and network_dial() has another.
 */
bool network_has_next(CURL *curl, const struct network_route *route);
