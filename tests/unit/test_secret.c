#include "tests/unit/unit.h"

#include "common/host.h"
#include "common/secret.h"

TEST(test_hosts)
{
    static const struct {
        const char *hosts, *host;
        bool allowed;
    } rows[] = {
        {"", "any.example", true},
        {", hosts: []", "any.example", false},
        {", hosts: api.example", "API.example.", true},
        {", hosts: api.example", "api.example.evil", false},
        {", hosts: api.example", "xapi.example", false},
        {", hosts: '*.api.example'", "eu.api.example", true},
        {", hosts: '*.api.example'", "api.example", false},
        {", hosts: '*.api.example'", "evilapi.example", false},
        {", hosts: '*.API.example.'", "eu.api.example", true},
        {", hosts: [a.example, 10.0.0.1]", "10.0.0.1", true},
        {", hosts: [10.0.0.1]", "10.0.0.10", false},
        {", hosts: ['[fd00::1]']", "[fd00:0::1]", true},
        {", hosts: ['[fd00::1]']", "[fd00::2]", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str text, host;
        struct secret_list list;
        const struct node *map = NULL;
        EXPECT_OK(arena_printf(&arena, &text, &err, "a: {env: A%s}", rows[i].hosts));
        EXPECT_OK(host_parse(&arena, str_from(rows[i].host), &host, &err));
        /* As it is written, and as `warden dev` passes it on. */
        for (int pass = 0; pass < 2; pass++) {
            EXPECT_OK(node_parse(&arena, "test", text, &map, &err) &&
                      secret_list_load(&arena, map, &list, &err) &&
                      secret_list_text(&arena, list, &text, &err));
            EXPECT(secret_may_go_to(list.items, host) == rows[i].allowed, "%s: %s", rows[i].host,
                   text.ptr);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_hosts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
