/* An address has one "@", nothing that could end a header, and one spelling. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/syntax/email.h"

FUZZ_TARGET(email)
{
    struct error err = {0};
    struct str address, again, local, domain;
    if (!FUZZ_ACCEPTS(email_parse(arena, input, &address, &err)))
        return;
    REQUIRE(str_cut(address, '@', &local, &domain) && str_equal(domain, email_domain(address)));
    REQUIRE(str_is_name(local, "#$&'*+-/=?^_`{|}~.", SIZE_MAX) && str_is_name(domain, "-._", 253));
    REQUIRE(email_parse(arena, address, &again, &err) && str_equal(again, address));
}
