/* peer - the addresses that clients come from, and which of them are our proxies.
 *
 * No I/O. IPv4 is held as IPv6 holds it, so an address is the same through either kind of socket.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <netinet/in.h>

struct peer {
    struct in6_addr bytes;
    char address[INET6_ADDRSTRLEN];
};

struct peer peer_of_socket(const struct sockaddr *address);
MUST_CHECK bool peer_parse(struct str text, struct peer *out);
/* What limits count by: an IPv4 address, or the /64 of an IPv6 one, which one host can have. */
struct peer peer_origin(const struct peer *peer);
bool peer_is_localhost(const struct peer *peer); /* 127.0.0.1 or ::1 */

/* A range is an address, or one with the length of a prefix: "10.0.0.0/8". */
MUST_CHECK bool peer_check_ranges(struct str_list ranges, struct error *err);
bool peer_is_among(const struct peer *peer, struct str_list ranges);

/* Whom `peer` speaks for. Each proxy adds its own client to the end of X-Forwarded-For, so that is
 * read from the end, and only as far as the proxies are ours. */
struct peer peer_behind(struct peer peer, struct str forwarded_for, struct str_list proxies);
