#include "tests/unit/unit.h"
#include "warden/policy/set/truncation.h"

#define HEAD "version: 1\nrules:\n"
#define ALLOW "  - id: a\n    then: allow\n    when:\n      x: {is: 1}\n      y: {is: 2}\n"
#define DENY \
    "  - id: d\n    then: deny\n    when:\n      x:\n        is:\n          - 1\n          - 22\n"

static struct sources one_file(struct arena *arena, const char *name, struct str text)
{
    struct error err = {0};
    struct source *source = ARENA_NEW(arena, struct source, 1, &err);
    *source = (struct source){.name = str_from(name), .text = text};
    const bool parses = node_parse(arena, name, text, &source->root, &err);
    return (struct sources){.items = source, .count = parses};
}

static bool passes(const char *before, const char *name, struct str now)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct sources old = one_file(&arena, "a", str_from(before));
    const struct sources new = one_file(&arena, name, now);
    struct error err = {0};
    return new.count > 0 && truncation_check(&old, &new, &err);
}

TEST(test_no_start_of_an_edited_file_passes)
{
    static const struct {
        const char *before, *now;
    } rows[] = {
        {HEAD ALLOW DENY, HEAD ALLOW DENY},
        {HEAD DENY ALLOW, "# edited\n" HEAD DENY ALLOW},
        {HEAD DENY, HEAD ALLOW DENY},
        {HEAD DENY "...\n", HEAD DENY ALLOW "..."},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const struct str now = str_from(rows[i].now);
        assert_true(passes(rows[i].before, "a", now));
        for (size_t len = 0; len < now.len; len++)
            EXPECT(!passes(rows[i].before, "a", str_slice(now, 0, len)),
                   "row %zu passes when cut to %zu bytes", i, len);
    }
}

TEST(test_edits)
{
    assert_true(passes(HEAD ALLOW DENY, "a", STR(HEAD DENY)));
    assert_true(passes(HEAD ALLOW DENY, "a", STR(HEAD DENY ALLOW)));
    assert_true(passes(HEAD DENY, "a", STR(HEAD DENY ALLOW)));
    assert_true(passes(HEAD ALLOW DENY, "a", STR(HEAD ALLOW "...\r\n")));
    assert_false(passes(HEAD DENY, "renamed", STR(HEAD DENY)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_start_of_an_edited_file_passes),
        cmocka_unit_test(test_edits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
