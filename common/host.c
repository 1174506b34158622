#include "common/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum { NAME_MAX_BYTES = 253, LABEL_MAX_BYTES = 63 };

static bool parse_ipv6(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    const struct str inside = str_slice(text, 1, text.len - 1);
    char spelling[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (str_ends(text, STR("]")) && str_is_name(inside, ":.", sizeof spelling - 1))
        memcpy(spelling, inside.ptr, inside.len);
    if (inet_pton(AF_INET6, spelling, &address) != 1)
        return fail(err, ERR_INVALID, "has a malformed IPv6 address");
    if (IN6_IS_ADDR_V4MAPPED(&address) || IN6_IS_ADDR_V4COMPAT(&address))
        return fail(err, ERR_INVALID, "has an IPv4 address inside IPv6; write it like 192.0.2.1");
    REQUIRE(inet_ntop(AF_INET6, &address, spelling, sizeof spelling));
    return arena_printf(arena, out, err, "[%s]", spelling);
}

/* Browsers take a host for IPv4 if its last label is a number, in decimal, octal or hex. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static bool is_name(struct str rest)
{
    if (rest.len > NAME_MAX_BYTES)
        return false;
    for (bool more = true; more;) {
        struct str label;
        more = str_cut(rest, '.', &label, &rest);
        if (!str_is_name(label, "-_", LABEL_MAX_BYTES))
            return false;
    }
    return true;
}

bool host_parse(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    if (str_starts(text, STR("[")))
        return parse_ipv6(arena, text, out, err);
    if (str_ends(text, STR(".")))
        text.len--;
    if (!is_name(text))
        return fail(err, ERR_INVALID,
                    "must have a host name like example.org, in ASCII (an international one in "
                    "its xn-- form)");

    char *name = ARENA_NEW(arena, char, text.len + 1, err);
    if (!name)
        return false;
    for (size_t i = 0; i < text.len; i++)
        name[i] = (char)tolower((unsigned char)text.ptr[i]);
    struct in_addr address;
    if (ends_in_number(name) && inet_pton(AF_INET, name, &address) != 1)
        return fail(err, ERR_INVALID, "must have an IPv4 address in the form 192.0.2.1");
    *out = (struct str){name, text.len};
    return true;
}

bool host_is_address(struct str host)
{
    return host.ptr[0] == '[' || ends_in_number(host.ptr);
}

bool host_parse_pattern(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    const bool subdomains = str_starts(text, STR("*."));
    struct str host = subdomains ? str_skip(text, 2) : text;
    if (str_has(host, '*'))
        return fail(err, ERR_INVALID, "can have a * only at its start, as in *.example.org");
    if (str_has(host, '/') || (str_has(host, ':') && !str_ends(host, STR("]"))))
        return fail(err, ERR_INVALID,
                    "must be a host alone, with no scheme, port or path; IPv6 goes in brackets");
    if (!host_parse(arena, host, &host, err))
        return false;
    if (subdomains && host_is_address(host))
        return fail(err, ERR_INVALID, "cannot have a * before an address");
    return arena_printf(arena, out, err, "%s%.*s", subdomains ? "*." : "", STR_ARG(host));
}

bool host_matches(struct str pattern, struct str host)
{
    if (str_starts(pattern, STR("*")))
        return str_ends(host, str_skip(pattern, 1));
    return str_equal(pattern, host);
}

bool host_split_port(struct str text, struct str *host, uint16_t *port, struct error *err)
{
    const char *colon =
        text.len && !str_ends(text, STR("]")) ? memrchr(text.ptr, ':', text.len) : NULL;
    *host = colon ? str_slice(text, 0, (size_t)(colon - text.ptr)) : text;
    int64_t number = *port;
    if ((colon && !str_to_int(str_skip(text, host->len + 1), &number)) || number < 1 ||
        number > UINT16_MAX)
        return fail(err, ERR_INVALID,
                    "must be a host and a port from 1 to 65535, as in example.org:443");
    *port = (uint16_t)number;
    return true;
}
