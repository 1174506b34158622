/* host - host names and addresses, each with one spelling, and the patterns that name them.
 *
 * Trust:   hosts are hostile. A spelling that resolvers or URL parsers disagree on is refused:
 *          non-ASCII, percent signs, 0x7f.1 and 2130706433, IPv4 inside IPv6, zone ids.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

/* A name in lower case without a last dot, a dotted IPv4 address, or IPv6 in brackets. */
MUST_CHECK bool host_parse(struct arena *arena, struct str text, struct str *out,
                           struct error *err);
bool host_is_address(struct str host);

/* A host, or "*.example.org" for the subdomains alone. */
MUST_CHECK bool host_parse_pattern(struct arena *arena, struct str text, struct str *out,
                                   struct error *err);
bool host_matches(struct str pattern, struct str host);

/* Splits "example.org:443" or "[::1]:443", and leaves the host unchecked. *port holds the default
 * before, or 0 if there has to be one. */
MUST_CHECK bool host_split_port(struct str text, struct str *host, uint16_t *port,
                                struct error *err);
