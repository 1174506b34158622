/* Queries, forms and X-Forwarded-For: encoding loses nothing, and strangers are not believed. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "common/urlencode.h"
#include "warden/present/describe_changes.h"
#include "warden/web/peer.h"

static void read_forwarded(struct str input)
{
    const struct str_list proxies = {(struct str[]){STR("10.0.0.0/8")}, 1};
    struct peer proxy, stranger, again;
    REQUIRE(peer_parse(STR("10.0.0.1"), &proxy) && peer_parse(STR("192.0.2.1"), &stranger));
    REQUIRE(str_is(str_from(peer_behind(stranger, input, proxies).address), "192.0.2.1"));
    const struct peer client = peer_behind(proxy, input, proxies);
    REQUIRE(peer_parse(str_from(client.address), &again));
}

/* A file that a form leaves out is the one that the page showed. */
static void read_name(struct arena *arena, struct str input)
{
    CLEANUP(buf_release) struct buf shown = buf_with_limit(16 * MIB);
    struct error err = {0};
    struct str_list names;
    REQUIRE(describe_read_names(arena, (struct str_list){&input, 1}, &names, &err));
    if (!text_is_utf8(input) || text_has_control(input) || str_has(input, '\\'))
        return; /* a change set has no such name */
    text_add_visible(&shown, input, TEXT_ONE_LINE);
    const struct str text = fuzz_text(&shown);
    REQUIRE(describe_read_names(arena, (struct str_list){&text, 1}, &names, &err) &&
            describe_has_name(names, input));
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
    read_name(arena, input);
}
