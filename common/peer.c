#include "common/peer.h"

#include <arpa/inet.h>
#include <string.h>

enum { IPV4_AT = 12, IPV4_BITS = 32, IPV6_BITS = 128 };

static struct peer from_ipv6(struct in6_addr bytes)
{
    struct peer peer = {.bytes = bytes};
    if (IN6_IS_ADDR_V4MAPPED(&bytes))
        inet_ntop(AF_INET, &bytes.s6_addr[IPV4_AT], peer.address, sizeof peer.address);
    else
        inet_ntop(AF_INET6, &bytes, peer.address, sizeof peer.address);
    return peer;
}

static struct peer from_ipv4(struct in_addr address)
{
    struct in6_addr bytes = {.s6_addr = {[IPV4_AT - 2] = 0xFF, 0xFF}};
    memcpy(&bytes.s6_addr[IPV4_AT], &address, sizeof address);
    return from_ipv6(bytes);
}

struct peer peer_of_socket(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return from_ipv4(((const struct sockaddr_in *)address)->sin_addr);
    REQUIRE(address->sa_family == AF_INET6);
    return from_ipv6(((const struct sockaddr_in6 *)address)->sin6_addr);
}

bool peer_parse(struct str text, struct peer *out)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (!str_is_name(text, ".:", sizeof copy - 1))
        return false;
    memcpy(copy, text.ptr, text.len);
    if (inet_pton(AF_INET, copy, &ipv4) == 1)
        *out = from_ipv4(ipv4);
    else if (inet_pton(AF_INET6, copy, &ipv6) == 1)
        *out = from_ipv6(ipv6);
    else
        return false;
    return true;
}

static struct in6_addr prefix_of(struct in6_addr bytes, int64_t bits)
{
    for (int64_t bit = bits; bit < IPV6_BITS; bit++)
        bytes.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
    return bytes;
}

struct peer peer_origin(const struct peer *peer)
{
    return IN6_IS_ADDR_V4MAPPED(&peer->bytes) ? *peer : from_ipv6(prefix_of(peer->bytes, 64));
}

bool peer_is_localhost(const struct peer *peer)
{
    return str_is_among(str_from(peer->address), "127.0.0.1 ::1");
}

static bool parse_range(struct str text, struct peer *start, int64_t *bits)
{
    struct str address = {0}, length = {0};
    const bool has_length = str_cut(text, '/', &address, &length);
    const int64_t most = str_has(address, ':') ? IPV6_BITS : IPV4_BITS;
    *bits = most;
    if (!peer_parse(address, start) ||
        (has_length && (!str_to_int(length, bits) || *bits < 1 || *bits > most)))
        return false;
    *bits += IPV6_BITS - most;
    const struct in6_addr prefix = prefix_of(start->bytes, *bits);
    return IN6_ARE_ADDR_EQUAL(&prefix, &start->bytes);
}

bool peer_check_ranges(struct str_list ranges, struct error *err)
{
    struct peer start;
    int64_t bits = 0;
    for (size_t i = 0; i < ranges.count; i++)
        if (!parse_range(ranges.items[i], &start, &bits))
            return fail(err, ERR_INVALID,
                        "\"%.*s\" is neither an address nor a range such as 10.1.0.0/16, which "
                        "starts at its first address and is not the whole internet",
                        STR_ARG(ranges.items[i]));
    return true;
}

bool peer_is_among(const struct peer *peer, struct str_list ranges)
{
    for (size_t i = 0; i < ranges.count; i++) {
        struct peer start;
        int64_t bits = 0;
        if (!parse_range(ranges.items[i], &start, &bits))
            continue;
        const struct in6_addr prefix = prefix_of(peer->bytes, bits);
        if (IN6_ARE_ADDR_EQUAL(&prefix, &start.bytes))
            return true;
    }
    return false;
}

struct peer peer_behind(struct peer peer, struct str forwarded_for, struct str_list proxies)
{
    while (forwarded_for.len && peer_is_among(&peer, proxies)) {
        size_t start = forwarded_for.len;
        while (start > 0 && forwarded_for.ptr[start - 1] != ',')
            start--;
        if (!peer_parse(str_trim(str_skip(forwarded_for, start)), &peer))
            break;
        forwarded_for.len = start ? start - 1 : 0;
    }
    return peer;
}
