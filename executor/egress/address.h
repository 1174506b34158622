/* address - whether an IP address belongs to the public internet, and if not, to what.
 *
 * No I/O. An IPv6 address that carries an IPv4 one is judged by that.
 */
#pragma once
#include "common/str.h"

enum address_class {
    ADDRESS_NONE, /* the text is no address */
    ADDRESS_PUBLIC,
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_LINK_LOCAL,
    ADDRESS_CARRIER_NAT,
    ADDRESS_METADATA,
    ADDRESS_UNSPECIFIED,
    ADDRESS_MULTICAST,
    ADDRESS_RESERVED,
};

/* IPv4 in any spelling that a resolver takes; IPv6 with or without brackets and a zone. */
enum address_class address_classify(struct str text);
const char *address_class_name(enum address_class class); /* "a private address" */
