/* Nothing passes for an ID token without a signature, and no claim makes a name or a group that
 * could not be typed. */
#include "tests/fuzz/fuzz.h"

#include "warden/oidc/claims.h"
#include "warden/policy/policy.h"

/* The generator of P-256, for which the fuzzer will not find a signature. */
#define KEYS                                                 \
    "{\"keys\":[{\"kty\":\"EC\",\"crv\":\"P-256\","          \
    "\"x\":\"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY\"," \
    "\"y\":\"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU\"}]}"

FUZZ_TARGET(oidc)
{
    struct error err = {0};
    struct id_token_terms terms = {STR("i"), STR("c"), STR("n")};
    struct claims claims = {0};
    REQUIRE(json_parse(arena, STR(KEYS), JSON_REQUEST_DEPTH, &terms.keys, &err));
    REQUIRE(!id_token_check(arena, input, &terms, &claims.token, &err));
    if (!json_parse(arena, input, JSON_REQUEST_DEPTH, &claims.token.claims, &err))
        return;

    const struct oidc_settings settings = {
        .name_claim = STR("email"), .groups_claim = STR("groups"), .roles_claim = STR("a.roles")};
    struct str name = {0};
    struct claims_rights rights = {0};
    REQUIRE(!claims_name(&settings, &claims, &name, &err) || accounts_is_name(name));
    if (!claims_rights(arena, &settings, &claims, (struct str_list){&STR("sre"), 1}, &rights, &err))
        return;
    REQUIRE(rights.has_role == str_list_has(rights.groups, STR("sre")));
    for (size_t i = 0; i < rights.groups.count; i++)
        REQUIRE(rules_is_group_name(rights.groups.items[i]));
}
