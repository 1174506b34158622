#include "tests/unit/unit.h"

#include "common/glob.h"
#include "common/io.h"
#include "warden/policy/syntax/decimal.h"
#include "warden/policy/syntax/email.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/syntax/url.h"
#include "warden/policy/syntax/zone.h"
#include "warden/policy/syntax/zone_rule.h"

#include <string.h>

struct spelling {
    const char *given, *normal; /* NULL: refused */
};

typedef bool normalise_fn(struct arena *arena, struct str text, struct str *out, struct error *err);

static void expect_spellings(normalise_fn *normalise, const struct spelling *rows, size_t count)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    for (const struct spelling *row = rows; row < rows + count; row++) {
        struct error err = {0};
        struct str got = {0};
        const bool ok = normalise(&arena, str_from(row->given), &got, &err);
        if (!row->normal) {
            EXPECT(!ok && err.kind == ERR_INVALID, "%s: accepted", row->given);
            continue;
        }
        EXPECT(ok && str_is(got, row->normal), "%s: %.*s%s", row->given, STR_ARG(got), err.text);
        EXPECT(normalise(&arena, got, &got, &err) && str_is(got, row->normal),
               "%s: changed a second time", row->given);
    }
}

static bool normal_number(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    struct decimal number;
    return decimal_parse(arena, text, &number, err) && decimal_format(arena, &number, out, err);
}

TEST(numbers_have_one_spelling)
{
    static const struct spelling rows[] = {
        {"25.0", "25"},
        {"1E+2", "100"},
        {"-0.0", "0"},
        {"0e99999999999999999999999", "0"},
        {"-0.00120", "-0.0012"},
        {"1234e-2", "12.34"},
        {"100.000000000000000001", "100.000000000000000001"},
        {"12e400", "1.2e401"},
        {"0.1e-400", "1e-401"},
        {"1e0000000000000000000001", "10"},
        {"1e999999999999999999", "1e999999999999999999"},
        {"1e9999999999999999999", NULL},
        {"", NULL},
        {"-", NULL},
        {"+1", NULL},
        {"01", NULL},
        {".5", NULL},
        {"5.", NULL},
        {"1e", NULL},
        {"1e+-1", NULL},
        {"1 ", NULL},
    };
    expect_spellings(normal_number, rows, ARRAY_LEN(rows));
}

static bool normal_path(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    return path_fold(arena, STR("/base/"), text, out, err);
}

TEST(paths_are_folded)
{
    static const struct spelling rows[] = {
        {"/", "/"},
        {"//./", "/"},
        {".", "/base"},
        {"a//b/./", "/base/a/b"},
        {"/...", "/..."},
        {"/%2e\\", "/%2e\\"},
        {"", NULL},
        {"..", NULL},
        {"/a/../a", NULL},
        {"/a\tb", NULL},
        {"/\x7f", NULL},
        {"/\xc2\x9b", NULL},
        {"/\xc2\xa9", "/\xc2\xa9"},
    };
    expect_spellings(normal_path, rows, ARRAY_LEN(rows));
}

static bool normal_url(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    struct url url;
    if (!url_parse(arena, text, &url, err))
        return false;
    *out = url.text;
    return true;
}

TEST(urls_have_one_spelling_or_are_refused)
{
    static const struct spelling rows[] = {
        {"HTTPS://Example.ORG.:443", "https://example.org/"},
        {"http://h:0081?a=%2f&b=@#c", "http://h:81/?a=%2f&b=@#c"},
        {"http://h:/", "http://h/"},
        {"redis://h:6379", "redis://h:6379/"},
        {"http://192.0.2.1./", "http://192.0.2.1/"},
        {"http://[2001:DB8:0::1]:80/", "http://[2001:db8::1]/"},
        {"http://[0::1]:81", "http://[::1]:81/"},
        {"http://1.example/", "http://1.example/"},
        {"http://h/a/b/../%2E/.%2e/c", "http://h/c"},
        {"http://h/../..", "http://h/"},
        {"http://h/a/b/..", "http://h/a/"},
        {"http://h/a//b/./", "http://h/a//b/"},
        {"http://h/%61%3a%252e%20", "http://h/a%3A%252e%20"},
        {"http://h/\xc3\xa9\"", "http://h/%C3%A9%22"},
        {"", NULL},
        {"example.org/a", NULL},
        {"//example.org", NULL},
        {"://h", NULL},
        {"http:/h", NULL},
        {"http:///h", NULL},
        {"file:///etc/passwd", NULL},
        {"h/?u=http://h", NULL},
        {" http://h", NULL},
        {"ht\ttp://h", NULL},
        {"http://h/a b", NULL},
        {"http://u@h", NULL},
        {"http://@h", NULL},
        {"http://h:80@g", NULL},
        {"http://h\\.g", NULL},
        {"http://h/a\\b", NULL},
        {"http://%68", NULL},
        {"http://\xef\xbd\x88", NULL},
        {"http://a..b", NULL},
        {"http://h..", NULL},
        {"http://.", NULL},
        {"http://2130706433", NULL},
        {"http://0X7f000001", NULL},
        {"http://127.1", NULL},
        {"http://0177.0.0.1", NULL},
        {"http://192.0.2.256", NULL},
        {"http://[::ffff:192.0.2.1]", NULL},
        {"http://[::c000:201]", NULL},
        {"http://[fe80::1%25lo]", NULL},
        {"http://[::1", NULL},
        {"http://[", NULL},
        {"http://[::1]x", NULL},
        {"http://h:0", NULL},
        {"http://h:65536", NULL},
        {"http://h:+80", NULL},
        {"http://h:80:80", NULL},
        {"http://h/a%2Fb", NULL},
        {"http://h/a%5cb", NULL},
        {"http://h/a%00", NULL},
        {"http://h/a%2", NULL},
        {"http://h/%%32%65", NULL},
        {"http://h/a/..;/b", NULL},
        {"http://h/a//../b", NULL},
        {"http://h/a/;x/../b", NULL},
    };
    expect_spellings(normal_url, rows, ARRAY_LEN(rows));
}

TEST(an_email_is_one_bare_address)
{
    static const struct spelling rows[] = {
        {"O'Neil.x+y@Example.ORG.", "O'Neil.x+y@example.org"},
        {"a", NULL},
        {"a@", NULL},
        {"@b.org", NULL},
        {"a@b.org@c.org", NULL},
        {"a@b.org\n", NULL},
        {"<a@b.org>", NULL},
        {"\"a@c.org\"@b.org", NULL},
        {"a(x)@b.org", NULL},
        {"a..b@b.org", NULL},
        {"a%c.org@b.org", NULL},
        {"c.org!a@b.org", NULL},
        {"=?utf-8?q?a=40c.org?=@b.org", NULL},
        {"a@[192.0.2.1]", NULL},
        {"a@192.0.2.1", NULL},
        {"a@\xd0\xb0.org", NULL},
    };
    expect_spellings(email_parse, rows, ARRAY_LEN(rows));
}

/* With backtracking into every star, these would never end. */
TEST(globs_with_many_stars_end)
{
    char path[4097] = "";
    memset(path, 'a', sizeof path - 1);
    path[0] = '/';
    assert_false(glob_matches(STR("/*a*a*a*a*a*a*a*a*a*a*b"), str_from(path)));
    assert_true(glob_matches(STR("/*a*a*a*a*a*a*a*a*a*a*"), str_from(path)));
    for (size_t i = 0; i < sizeof path - 1; i += 2)
        path[i] = '/';
    assert_false(glob_matches(STR("/**/a/**/a/**/a/**/a/**/a/**/a/**/b"), str_from(path)));
    assert_true(glob_matches(STR("/**/a/**/a/**/a/**/a/**/a/**/a/**"), str_from(path)));
}

TEST(zone_rules_count_days_in_each_way)
{
    enum { HOUR = 3600, MARCH_2028 = 1835481600, NEW_YEAR_2028 = 1830297600 };
    static const struct {
        const char *rule;
        int64_t time, offset;
    } rows[] = {
        {"<+0545>-5:45", 0, 20700},
        {"AAA0BBB,J60/0,J300", MARCH_2028 - 1, 0},
        {"AAA0BBB,J60/0,J300", MARCH_2028, HOUR},
        {"AAA0BBB,59/0,300", MARCH_2028 - (24 * HOUR) - 1, 0},
        {"AAA0BBB,59/0,300", MARCH_2028 - (24 * HOUR), HOUR},
        {"AAA0BBB,0/0,J365/25", NEW_YEAR_2028, HOUR}, /* summer time all year */
    };
    struct zone_rule rule;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        EXPECT(zone_rule_parse(str_from(rows[i].rule), &rule) &&
                   zone_rule_offset(&rule, rows[i].time) == rows[i].offset,
               "row %zu", i);
    assert_false(zone_rule_parse(STR("AAA0BBB"), &rule));
    assert_false(zone_rule_parse(STR("AAA0BBB,M13.1.0,M1.1.0"), &rule));
}

TEST(a_zone_file_that_was_cut_is_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    struct error err = {0};
    struct str tzif;
    const struct zone *zone = NULL;
    EXPECT_OK(io_read_file(&arena, "/usr/share/zoneinfo/Europe/Berlin", MIB, &tzif, &err));
    EXPECT_OK(zone_parse(&arena, tzif, &zone, &err));
    assert_int_equal(zone_offset(zone, 0), 3600);
    for (size_t len = 0; len < tzif.len; len++) {
        struct str cut;
        EXPECT_OK(arena_copy(&arena, str_slice(tzif, 0, len), &cut, &err));
        EXPECT(!zone_parse(&arena, cut, &zone, &err), "accepted %zu bytes", len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_one_spelling),
        cmocka_unit_test(paths_are_folded),
        cmocka_unit_test(urls_have_one_spelling_or_are_refused),
        cmocka_unit_test(an_email_is_one_bare_address),
        cmocka_unit_test(globs_with_many_stars_end),
        cmocka_unit_test(zone_rules_count_days_in_each_way),
        cmocka_unit_test(a_zone_file_that_was_cut_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
