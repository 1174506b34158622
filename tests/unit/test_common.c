#include "common/clock.h"
#include "common/regex.h"
#include "common/text.h"
#include "common/yaml_node.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <string.h>

#define REFUSED INT64_MIN

TEST(times)
{
    static const struct {
        const char *text;
        int64_t ms;
    } rows[] = {
        {"1970-01-01T00:00:00Z", 0},
        {"2026-12-25T10:00:00Z", 1798192800000},
        {"2026-12-25t11:30:00.123456+01:30", 1798192800123},
        {"2026-12-25 05:00:00-05:00", 1798192800000},
        {"2028-02-29T00:00:00z", 1835395200000},
        {"2026-02-29T00:00:00Z", REFUSED},
        {"2026-13-01T00:00:00Z", REFUSED},
        {"2026-12-25T24:00:00Z", REFUSED},
        {"2026-12-25T10:00:00", REFUSED},
        {"2026-12-25T10:00:00.Z", REFUSED},
        {"2026-12-25T10:00:00+0100", REFUSED},
        {"2026-12-25T10:00:00Z ", REFUSED},
        {"", REFUSED},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err = {0};
        int64_t ms = 0;
        ms = clock_parse(str_from(rows[i].text), &ms, &err) ? ms : REFUSED;
        EXPECT(ms == rows[i].ms, "%s: got %" PRId64, rows[i].text, ms);
    }
    assert_string_equal(clock_format(1798192800123).text, "2026-12-25T10:00:00.123Z");
}

TEST(spans)
{
    static const struct {
        const char *text;
        int64_t ms;
    } rows[] = {
        {"250ms", 250},  {"5s", 5000},     {"1h30m", 5400000}, {"7d", 7 * DAY_MS},
        {"5", REFUSED},  {"0s", REFUSED},  {"-5s", REFUSED},   {"1.5h", REFUSED},
        {"5M", REFUSED}, {"1h5", REFUSED}, {"", REFUSED},      {"99999999999999999d", REFUSED},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err = {0};
        int64_t ms = 0;
        ms = clock_parse_span(str_from(rows[i].text), &ms, &err) ? ms : REFUSED;
        EXPECT(ms == rows[i].ms, "%s: got %" PRId64, rows[i].text, ms);
        if (ms != REFUSED)
            assert_string_equal(clock_format_span(ms).text, rows[i].text);
    }
}

TEST(yaml_mistakes_are_placed)
{
    static const struct {
        const char *text, *error;
    } rows[] = {
        {"a: 1\nb: [x, {c: 'y'}]\n", ""},
        {"\xEF\xBB\xBF---\r\na: 1\r\n", ""},
        {"a: 1\na: 2\n", "f:2:1: duplicate key \"a\""},
        {"a: &x 1\n", "f:1:4: anchors"},
        {"a: *x\n", "f:1:4: anchors"},
        {"a: !rm x\n", "f:1:4: anchors"},
        {"a: 1\n---\nb: 2\n", "f:2:1: a second document"},
        {"# nothing\n", "f:2:1: the file is empty"},
        {"a: \"\\0\"\n", "f:1:4: the text holds a NUL"},
        {"a:\n\tb: 1\n", "f:2:1: "},
        {"a: 1\nb: \xFF\n", "f:2:4: "},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        const struct node *root = NULL;
        const bool ok = node_parse(&arena, "f", str_from(rows[i].text), &root, &err);
        EXPECT(ok == !rows[i].error[0] && str_starts(str_from(err.text), str_from(rows[i].error)),
               "%s: %s", rows[i].text, err.text);
    }
}

TEST(patterns)
{
    static const struct {
        const char *source;
        struct str subject;
        enum regex_mode mode;
        enum { MISS, HIT, ERROR } want;
    } rows[] = {
        {"ls|cat", STR_INIT("cat"), REGEX_WHOLE, HIT},
        {"ls|cat", STR_INIT("ls; rm"), REGEX_WHOLE, MISS},
        {"(?m)^ls$", STR_INIT("ls\n"), REGEX_WHOLE, MISS},
        {"ls", STR_INIT("ls\0rm"), REGEX_WHOLE, MISS},
        {"", {0}, REGEX_WHOLE, HIT},
        {"curl.*bash", STR_INIT("x\ncurl a |\nbash"), REGEX_ANYWHERE, HIT},
        {".*", STR_INIT("\xFF"), REGEX_WHOLE, ERROR},
        /* What a pattern starts with is compared first. */
        {"web-.*", STR_INIT("web-1"), REGEX_WHOLE, HIT},
        {"web-.*", STR_INIT("db-1"), REGEX_WHOLE, MISS},
        {"web-.*", STR_INIT("db\xFF"), REGEX_WHOLE, ERROR},
        {"web-.*", STR_INIT("a web-1"), REGEX_ANYWHERE, HIT},
        {"web-.*", STR_INIT("web-"), REGEX_WHOLE, HIT},
        {"web-.*", STR_INIT("web"), REGEX_WHOLE, MISS},
        {"web-.*", STR_INIT("web-\n\0\r"), REGEX_WHOLE, HIT},
        {"web-.*", STR_INIT("web-\xFF"), REGEX_WHOLE, ERROR},
        {"web-.*x", STR_INIT("web-1"), REGEX_WHOLE, MISS},
        {"0123456789abcdefghijkl?", STR_INIT("0123456789abcdefghijk"), REGEX_WHOLE, HIT},
        {"0123456789abcdefghijklm.*", STR_INIT("0123456789abcdefghijklx"), REGEX_WHOLE, MISS},
        {"webs?", STR_INIT("web"), REGEX_WHOLE, HIT},
        {"webs{0}1", STR_INIT("web1"), REGEX_WHOLE, HIT},
        {"webs(?#many)*", STR_INIT("web"), REGEX_WHOLE, HIT},
        {"web(1)|db", STR_INIT("db"), REGEX_WHOLE, HIT},
        {"(?i)web", STR_INIT("WEB"), REGEX_WHOLE, HIT},
        {"0123456789abcdef?", STR_INIT("0123456789abcde"), REGEX_WHOLE, HIT},
        {"0123456789abcdefghi", STR_INIT("0123456789abcdefghi"), REGEX_WHOLE, HIT},
        {"(a+)+$", STR_INIT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"), REGEX_WHOLE, ERROR},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        const struct regex *pattern = NULL;
        EXPECT_OK(regex_new(&arena, str_from(rows[i].source), rows[i].mode, &pattern, &err));
        bool matched = false;
        const unsigned got =
            regex_match(pattern, rows[i].subject, &matched, &err) ? matched : ERROR;
        EXPECT(got == rows[i].want, "row %zu, %s: got %u", i, rows[i].source, got);
    }
}

TEST(hidden_text_is_shown)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
    text_add_visible(&out, STR("\x1B[2J\r\n\xC3\xA9\xE2\x80\x8B\xFF\0"), TEXT_ONE_LINE);
    assert_string_equal(out.ptr, "\\u{1B}[2J\\u{D}\\n\xC3\xA9\\u{200B}\\xFF\\u{0}");
}

TEST(caps_hold)
{
    struct error err = {0};
    struct str text = {0};
    CLEANUP(buf_release) struct buf buf = buf_with_limit(4);
    buf_add_text(&buf, "1234");
    EXPECT_OK(buf_finish(&buf, &text, &err));
    buf_add_byte(&buf, '5');
    assert_false(buf_finish(&buf, &text, &err));

    CLEANUP(arena_release) struct arena arena = arena_with_limit(KIB);
    assert_null(arena_alloc(&arena, SIZE_MAX / 2 + 2, 2, &err));
    assert_non_null(arena_alloc(&arena, KIB, 1, &err));
    assert_null(arena_alloc(&arena, 1, 1, &err));
    assert_int_equal(err.kind, ERR_INVALID);
}

TEST(a_long_error_is_cut_between_characters)
{
    struct error err = {0};
    for (int i = 0; i < 400; i++)
        error_add_context(&err, "\xE2\x82\xAC");
    assert_true(text_is_utf8(str_from(err.text)) && str_ends(str_from(err.text), STR("...")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times),
        cmocka_unit_test(spans),
        cmocka_unit_test(yaml_mistakes_are_placed),
        cmocka_unit_test(patterns),
        cmocka_unit_test(hidden_text_is_shown),
        cmocka_unit_test(caps_hold),
        cmocka_unit_test(a_long_error_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
