/* Which addresses a grant leads to. Nothing is dialled, and the resolver is this file's own. */
#include "tests/unit/unit.h"

#include "executor/egress/address.h"
#include "executor/egress/network.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

static const char *dns_answer; /* addresses, separated by spaces */
static size_t look_ups;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **out)
{
    static struct answer {
        struct addrinfo info;
        union {
            struct sockaddr_in four;
            struct sockaddr_in6 six;
        };
    } answers[16];
    (void)name, (void)service, (void)hints;
    look_ups++;
    struct str rest = str_from(dns_answer), word;
    for (struct answer *answer = answers; rest.len; answer++) {
        char text[INET6_ADDRSTRLEN];
        str_cut(rest, ' ', &word, &rest);
        snprintf(text, sizeof text, "%.*s", STR_ARG(word));
        *answer = (struct answer){
            .info = {.ai_addr = (struct sockaddr *)&answer->six, .ai_addrlen = sizeof answer->six}};
        answer->six.sin6_family = str_has(word, ':') ? AF_INET6 : AF_INET;
        REQUIRE(inet_pton(AF_INET, text, &answer->four.sin_addr) == 1 ||
                inet_pton(AF_INET6, text, &answer->six.sin6_addr) == 1);
        *out = &answer->info;
        out = &answer->info.ai_next;
    }
    return *dns_answer ? 0 : EAI_NONAME;
}

void freeaddrinfo(struct addrinfo *list)
{
    (void)list;
}

TEST(addresses_in_any_spelling)
{
    static const struct {
        enum address_class class;
        const char *spellings;
    } rows[] = {
        {ADDRESS_LOOPBACK, "127.0.0.1 127.255.255.255 127.1 127.0.1 2130706433 0x7f000001 0X7F.1 "
                           "0177.0.0.01 017700000001 127.0.0.1. ::1 [::1] 0:0:0:0:0:0:0:1 "
                           "::ffff:127.0.0.1 ::FFFF:7f00:1 ::127.0.0.1 ::ffff:0:7f00:1 "
                           "64:ff9b::7f00:1 2002:7f00:1:: 2001:0:808:808::80ff:fffe"},
        {ADDRESS_PRIVATE, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 012.1 "
                          "0xc0a80001 fc00::1 fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 "
                          "64:ff9b:1::808:808 2002:c0a8:1::1 2001:0:a00:1::f7f7:f7f7"},
        {ADDRESS_LINK_LOCAL, "169.254.0.1 169.254.255.255 fe80::1 febf::1 [fe80::1%eth0]"},
        {ADDRESS_CARRIER_NAT, "100.64.0.0 100.127.255.255 ::ffff:100.64.0.1"},
        {ADDRESS_METADATA, "169.254.169.254 2852039166 0xa9.0376.43518 169.254.170.2 192.0.0.192 "
                           "100.100.100.200 168.63.129.16 fd00:ec2::254 fd20:ce::254 "
                           "::ffff:a9fe:a9fe 64:ff9b::168.63.129.16 2002:a9fe:a9fe::"},
        {ADDRESS_UNSPECIFIED, "0.0.0.0 0 0.1.2.3 :: ::ffff:0.0.0.0"},
        {ADDRESS_MULTICAST, "224.0.0.1 239.255.255.255 ff02::1"},
        {ADDRESS_RESERVED, "240.0.0.1 255.255.255.255 192.0.0.1 192.0.2.1 192.88.99.1 198.19.0.1 "
                           "198.51.100.1 203.0.113.1 2001:db8::1 3fff::1 100::1 4000::1 ::8.8.8.8 "
                           "2001:0:808:808::f7f7:f7f7"},
        {ADDRESS_PUBLIC, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 "
                         "169.253.255.255 172.15.255.255 172.32.0.0 192.169.0.0 198.20.0.0 "
                         "223.255.255.255 010.010.010.010 2600::1 2001:200::1 ::ffff:8.8.8.8 "
                         "64:ff9b::8.8.8.8 2002:808:808::1"},
        {ADDRESS_NONE, "example.org localhost 1.2.3.4.5 256.0.0.1 4294967296 1.2.3.4x ::g []"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        for (struct str rest = str_from(rows[i].spellings), text; rest.len;) {
            str_cut(rest, ' ', &text, &rest);
            const enum address_class got = address_classify(text);
            EXPECT(got == rows[i].class, "%.*s is %s", STR_ARG(text), address_class_name(got));
        }
}

TEST(routes)
{
    static const struct {
        const char *host;
        uint16_t port;
        const char *dns;  /* NULL if it must not be asked */
        const char *want; /* the route, or "!" and a part of the error */
    } rows[] = {
        {"api.test", 443, "11.0.0.1 2600::1", "11.0.0.1 2600::1 "},
        {"API.test.", 443, "11.0.0.1", "11.0.0.1 "},
        {"api.test", 443, "10.0.0.1 11.0.0.1 ::ffff:127.0.0.1", "11.0.0.1 "},
        {"api.test", 443, "169.254.169.254", "!resolves to a cloud's metadata address"},
        {"api.test", 443, "64:ff9b::a00:1", "!resolves to a private address"},
        {"api.test", 443, "10.0.1.58 fd00::1 10.0.1.59", "10.0.1.58 fd00::1 "},
        {"api.test", 8443, "10.0.1.58", "!resolves to a private address"},
        {"api.test", 443, "", "!cannot resolve api.test"},
        {"api.test", 80, NULL, "!api.test:80 is not in"},
        {"a.api.test", 443, NULL, "!is not in"},
        {"a.wild.test", 443, "11.0.0.1", "11.0.0.1 "},
        {"a.b.wild.test", 443, "11.0.0.1", "11.0.0.1 "},
        {"wild.test", 443, NULL, "!is not in"},
        {".wild.test", 443, NULL, "!is not in"},
        {"notwild.test", 443, NULL, "!is not in"},
        {"a.wild.test.other", 443, NULL, "!is not in"},
        {"10.0.1.58", 443, NULL, "10.0.1.58 "},
        {"[FD00:0::1]", 443, NULL, "fd00::1 "},
        {"10.0.1.58", 22, NULL, "!is a private address, and is not in"},
        {"0xa00013a", 443, NULL, "!is a private address in an unusual spelling"},
        {"[::ffff:10.0.1.58]", 443, NULL, "!is a private address in an unusual spelling"},
        {"11.0.0.1", 443, NULL, "!11.0.0.1:443 is not in"},
        {"door.test", 443, NULL, "!is not in"},
    };
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    const struct json *list = NULL;
    const struct network *network = NULL;
    EXPECT_OK(json_parse(&arena,
                         STR("[\"api.test:443\", \"api.test:8443\", \"*.wild.test:443\","
                             " \"10.0.1.58:443\", \"[fd00::1]:443\","
                             " {\"door\": 8001, \"to\": \"https://door.test\"}]"),
                         4, &list, &err));
    EXPECT_OK(network_parse(&arena, list, &network, &err));
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct network_route route;
        dns_answer = rows[i].dns ? rows[i].dns : "";
        look_ups = 0;
        if (network_route(network, str_from(rows[i].host), rows[i].port, &route, &err)) {
            err.text[0] = '\0';
            for (size_t k = 0; k < route.count; k++)
                error_set(&err, ERR_INVALID, "%s%s ", err.text, route.addresses[k]);
            EXPECT(strcmp(err.text, rows[i].want) == 0, "row %zu: %s", i, err.text);
        } else {
            EXPECT(rows[i].want[0] == '!' && strstr(err.text, rows[i].want + 1), "row %zu: %s", i,
                   err.text);
        }
        EXPECT(look_ups == (rows[i].dns ? 1U : 0U), "row %zu: %zu look-ups", i, look_ups);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(addresses_in_any_spelling),
                                       cmocka_unit_test(routes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
