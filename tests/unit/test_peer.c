#include "common/peer.h"
#include "tests/unit/unit.h"

static struct peer peer_of(const char *text)
{
    struct peer peer = {0};
    EXPECT(peer_parse(str_from(text), &peer), "%s is no address", text);
    return peer;
}

TEST(ranges_hold_what_they_say)
{
    static const struct {
        const char *range, *address;
        enum { OUTSIDE, INSIDE, REFUSED } want;
    } rows[] = {
        {"10.0.0.1", "10.0.0.1", INSIDE},
        {"10.0.0.1", "10.0.0.10", OUTSIDE},
        {"10.0.0.1", "::ffff:10.0.0.1", INSIDE},
        {"10.0.0.1", "::10.0.0.1", OUTSIDE},
        {"10.0.16.0/20", "10.0.31.255", INSIDE},
        {"10.0.16.0/20", "10.0.32.0", OUTSIDE},
        {"2001:db8::/33", "2001:db8:7fff::1", INSIDE},
        {"2001:db8::/33", "2001:db8:8000::1", OUTSIDE},
        {"0.0.0.0/0", "10.0.0.1", REFUSED},
        {"10.0.0.1/8", "10.0.0.1", REFUSED},
        {"10.0.0.1/33", "10.0.0.1", REFUSED},
        {"10.0.0.1/", "10.0.0.1", REFUSED},
        {"10.1", "10.0.0.1", REFUSED},
        {"", "10.0.0.1", REFUSED},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const struct str range = str_from(rows[i].range);
        const struct str_list ranges = {&range, 1};
        const struct peer peer = peer_of(rows[i].address);
        struct error err = {0};
        EXPECT(peer_check_ranges(ranges, &err) == (rows[i].want != REFUSED) &&
                   peer_is_among(&peer, ranges) == (rows[i].want == INSIDE),
               "%s and %s", rows[i].range, rows[i].address);
    }
}

TEST(limits_count_the_client_behind_our_proxies)
{
    static const struct {
        const char *peer, *forwarded_for, *origin;
    } rows[] = {
        {"192.0.2.1", "192.0.2.2", "192.0.2.1"},
        {"10.0.0.1", "", "10.0.0.1"},
        {"10.0.0.1", "192.0.2.2, 192.0.2.3", "192.0.2.3"},
        {"10.0.0.1", "10.0.0.3,192.0.2.3, 10.0.0.2", "192.0.2.3"},
        {"10.0.0.1", "192.0.2.2, unknown", "10.0.0.1"},
        {"10.0.0.1", "192.0.2.2,", "10.0.0.1"},
        {"10.0.0.1", "2001:db8:1:2:3:4:5:6", "2001:db8:1:2::"},
    };
    const struct str range = STR("10.0.0.0/8");
    const struct str_list proxies = {&range, 1};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const struct peer client =
            peer_behind(peer_of(rows[i].peer), str_from(rows[i].forwarded_for), proxies);
        const struct peer origin = peer_origin(&client);
        EXPECT(str_is(str_from(origin.address), rows[i].origin), "row %zu: %s", i, origin.address);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_hold_what_they_say),
        cmocka_unit_test(limits_count_the_client_behind_our_proxies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
