/* Queries, forms and X-Forwarded-For: encoding loses nothing, and strangers are not believed. */
#include "tests/fuzz/fuzz.h"

#include "common/peer.h"
#include "common/urlencode.h"

static void read_forwarded(struct str input)
{
    const struct str_list proxies = {(struct str[]){STR("10.0.0.0/8")}, 1};
    struct peer proxy, stranger, again;
    REQUIRE(peer_parse(STR("10.0.0.1"), &proxy) && peer_parse(STR("192.0.2.1"), &stranger));
    REQUIRE(str_is(str_from(peer_behind(stranger, input, proxies).address), "192.0.2.1"));
    const struct peer client = peer_behind(proxy, input, proxies);
    REQUIRE(peer_parse(str_from(client.address), &again));
}

FUZZ_TARGET(form)
{
    CLEANUP(buf_release) struct buf form = buf_with_limit(16 * MIB);
    struct error err = {0};
    struct str first, decoded;
    struct str_list all;
    REQUIRE(url_field(arena, input, "a", &first, &err) &&
            url_fields(arena, input, "a", &all, &err));
    REQUIRE(all.count > 0 ? str_equal(first, all.items[0]) : first.ptr == NULL);
    REQUIRE(url_decode(arena, input, URL_PATH, &decoded, &err) && decoded.len <= input.len);

    buf_add_text(&form, "b=");
    url_add_encoded(&form, input);
    REQUIRE(url_field(arena, fuzz_text(&form), "b", &decoded, &err) && str_equal(decoded, input));
    REQUIRE(url_fields(arena, fuzz_text(&form), "a", &all, &err) && all.count == 0);

    REQUIRE(!url_is_local(input) || (str_starts(input, STR("/")) && !str_starts(input, STR("//")) &&
                                     !str_starts(input, STR("/\\")) && !str_has(input, '\n')));
    REQUIRE(url_origin(input).len <= input.len);
    read_forwarded(input);
}
