/* A URL has one spelling, and libcurl, which fetches it, finds the same host in that. */
#include "tests/fuzz/fuzz.h"

#include "common/host.h"
#include "warden/policy/syntax/url.h"

#include <curl/curl.h>

static void compare_with_curl(const struct url *url)
{
    CURLU *theirs = curl_url();
    char *host = NULL;
    REQUIRE(theirs);
    if (str_is_among(url->scheme, "http https") &&
        curl_url_set(theirs, CURLUPART_URL, url->text.ptr, 0) == CURLUE_OK &&
        curl_url_get(theirs, CURLUPART_HOST, &host, 0) == CURLUE_OK)
        REQUIRE(str_is(url->host, host));
    curl_free(host);
    curl_url_cleanup(theirs);
}

FUZZ_TARGET(url)
{
    struct error err = {0};
    struct url url, again;
    struct str host, pattern;
    if (FUZZ_ACCEPTS(host_parse(arena, input, &host, &err)))
        REQUIRE(host_parse_pattern(arena, host, &pattern, &err) && host_matches(pattern, host));
    if (!FUZZ_ACCEPTS(url_parse(arena, input, &url, &err)))
        return;
    REQUIRE(!str_has(url.text, '\n') && !str_has(url.text, '\\') && !str_has(url.text, ' '));
    REQUIRE(str_find(url.path.exact, STR("/../")) == url.path.exact.len &&
            !str_ends(url.path.exact, STR("/..")));
    REQUIRE(url_parse(arena, url.text, &again, &err) && str_equal(again.text, url.text) &&
            str_equal(again.path.loose, url.path.loose) && again.port == url.port);
    compare_with_curl(&url);
}
