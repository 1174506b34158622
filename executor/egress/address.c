#include "executor/egress/address.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    const char *start;
    unsigned bits;
    enum address_class class;
};

/* In both tables the first range that holds an address decides. */
static const struct range ipv4_ranges[] = {
    {"169.254.169.254", 32, ADDRESS_METADATA},
    {"169.254.170.2", 32, ADDRESS_METADATA},   /* Amazon ECS */
    {"100.100.100.200", 32, ADDRESS_METADATA}, /* Alibaba Cloud */
    {"168.63.129.16", 32, ADDRESS_METADATA},   /* Azure */
    {"192.0.0.192", 32, ADDRESS_METADATA},     /* Oracle Cloud */
    {"0.0.0.0", 8, ADDRESS_UNSPECIFIED},
    {"10.0.0.0", 8, ADDRESS_PRIVATE},
    {"100.64.0.0", 10, ADDRESS_CARRIER_NAT},
    {"127.0.0.0", 8, ADDRESS_LOOPBACK},
    {"169.254.0.0", 16, ADDRESS_LINK_LOCAL},
    {"172.16.0.0", 12, ADDRESS_PRIVATE},
    {"192.0.0.0", 24, ADDRESS_RESERVED},
    {"192.0.2.0", 24, ADDRESS_RESERVED},
    {"192.88.99.0", 24, ADDRESS_RESERVED},
    {"192.168.0.0", 16, ADDRESS_PRIVATE},
    {"198.18.0.0", 15, ADDRESS_RESERVED},
    {"198.51.100.0", 24, ADDRESS_RESERVED},
    {"203.0.113.0", 24, ADDRESS_RESERVED},
    {"224.0.0.0", 4, ADDRESS_MULTICAST},
    {"240.0.0.0", 4, ADDRESS_RESERVED},
    {"0.0.0.0", 0, ADDRESS_PUBLIC},
};

static const struct range ipv6_ranges[] = {
    {"fd00:ec2::254", 128, ADDRESS_METADATA}, /* Amazon EC2 */
    {"fd20:ce::254", 128, ADDRESS_METADATA},  /* Google Cloud */
    {"::", 128, ADDRESS_UNSPECIFIED},
    {"::1", 128, ADDRESS_LOOPBACK},
    {"::ffff:0:0", 96, ADDRESS_PUBLIC},
    {"64:ff9b::", 96, ADDRESS_PUBLIC},
    {"64:ff9b:1::", 48, ADDRESS_PRIVATE}, /* a site's own NAT64 */
    {"2001::", 23, ADDRESS_RESERVED},
    {"2001:db8::", 32, ADDRESS_RESERVED},
    {"3fff::", 20, ADDRESS_RESERVED},
    {"2000::", 3, ADDRESS_PUBLIC},
    {"fc00::", 7, ADDRESS_PRIVATE},
    {"fe80::", 10, ADDRESS_LINK_LOCAL},
    {"fec0::", 10, ADDRESS_PRIVATE},
    {"ff00::", 8, ADDRESS_MULTICAST},
    {"::", 0, ADDRESS_RESERVED},
};

/* Where IPv6 addresses carry an IPv4 one. */
static const struct carrier {
    const char *start;
    unsigned bits, offset;
    unsigned char flip;
} carriers[] = {
    {"::ffff:0:0", 96, 12, 0},   /* mapped */
    {"::ffff:0:0:0", 96, 12, 0}, /* translated */
    {"::", 96, 12, 0},           /* compatible */
    {"64:ff9b::", 96, 12, 0},    /* NAT64 */
    {"2002::", 16, 2, 0},        /* 6to4 */
    {"2001::", 32, 12, 0xff},    /* Teredo's client */
    {"2001::", 32, 4, 0},        /* Teredo's server */
};

static bool lies_in(int family, const unsigned char *address, const char *start, unsigned bits)
{
    unsigned char prefix[sizeof(struct in6_addr)];
    REQUIRE(inet_pton(family, start, prefix) == 1);
    const unsigned whole = bits / 8, rest = bits % 8;
    return memcmp(address, prefix, whole) == 0 &&
           (!rest || (address[whole] ^ prefix[whole]) >> (8 - rest) == 0);
}

static enum address_class look_up(int family, const unsigned char *address)
{
    const struct range *range = family == AF_INET ? ipv4_ranges : ipv6_ranges;
    while (!lies_in(family, address, range->start, range->bits))
        range++;
    return range->class;
}

static enum address_class classify_ipv6(const unsigned char *address)
{
    const enum address_class own = look_up(AF_INET6, address);
    if (own != ADDRESS_PUBLIC && own != ADDRESS_RESERVED)
        return own;
    for (const struct carrier *c = carriers; c < carriers + ARRAY_LEN(carriers); c++) {
        unsigned char inner[4];
        for (size_t i = 0; i < sizeof inner; i++)
            inner[i] = address[c->offset + i] ^ c->flip;
        if (lies_in(AF_INET6, address, c->start, c->bits) &&
            look_up(AF_INET, inner) != ADDRESS_PUBLIC)
            return look_up(AF_INET, inner);
    }
    return own;
}

enum address_class address_classify(struct str text)
{
    struct str zone;
    if (str_starts(text, STR("[")) && str_ends(text, STR("]")))
        text = str_slice(text, 1, text.len - 1);
    else if (str_ends(text, STR(".")))
        text.len--;
    if (str_has(text, ':'))
        str_cut(text, '%', &text, &zone);

    char spelling[256] = "";
    if (!str_is_name(text, ".:", sizeof spelling - 1))
        return ADDRESS_NONE;
    memcpy(spelling, text.ptr, text.len);
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_aton(spelling, &ipv4))
        return look_up(AF_INET, (const unsigned char *)&ipv4);
    return inet_pton(AF_INET6, spelling, &ipv6) == 1 ? classify_ipv6(ipv6.s6_addr) : ADDRESS_NONE;
}

const char *address_class_name(enum address_class class)
{
    static const char *const names[] = {
        [ADDRESS_NONE] = "no address",
        [ADDRESS_PUBLIC] = "a public address",
        [ADDRESS_LOOPBACK] = "a loopback address",
        [ADDRESS_PRIVATE] = "a private address",
        [ADDRESS_LINK_LOCAL] = "a link-local address",
        [ADDRESS_CARRIER_NAT] = "a carrier-NAT address",
        [ADDRESS_METADATA] = "a cloud's metadata address",
        [ADDRESS_UNSPECIFIED] = "an unspecified address",
        [ADDRESS_MULTICAST] = "a multicast address",
        [ADDRESS_RESERVED] = "a reserved address",
    };
    return names[class];
}
