#include "common/json.h"
#include "common/json_plain.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool rewrite(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    const struct json *value = NULL;
    CLEANUP(buf_release) struct buf written = buf_with_limit(MIB);
    if (!json_parse(arena, text, 3, &value, err))
        return false;
    json_put_sorted(&written, NULL, value);
    return arena_copy_buf(arena, &written, out, err);
}

TEST(what_is_read_is_written_unchanged_in_meaning)
{
    static const struct {
        const char *in, *out;
    } rows[] = {
        {" {\"b\" : [1, {}], \"a\":null }\r\n", "{\"a\":null,\"b\":[1,{}]}"},
        {"[true,false,\"\",[]]", "[true,false,\"\",[]]"},
        {"18446744073709551617", "18446744073709551617"},
        {"-0.100000000000000000001E+400", "-0.100000000000000000001E+400"},
        {"\"\\ud836\\udc00\"", "\"\xF0\x9D\xA0\x80\""},
        {"\"a\\u0000b\\/\\b\\f\\n\\\\\\\"\"", "\"a\\u0000b/\\u0008\\u000c\\n\\\\\\\"\""},
        {"\"\x7F\xC2\x9B\xE2\x80\xAE\xE2\x80\xAC\xC3\xA9\"",
         "\"\\u007f\\u009b\\u202e\\u202c\xC3\xA9\""},
        {"[\"[\",\":\",\"{\"]", "[\"[\",\":\",\"{\"]"},
        {"[[[1]]]", "[[[1]]]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str got = {0};
        EXPECT(rewrite(&arena, str_from(rows[i].in), &got, &err), "%s: %s", rows[i].in, err.text);
        EXPECT(str_is(got, rows[i].out), "%s: got %s", rows[i].in, got.ptr);
    }
}

TEST(what_is_not_strictly_json_is_refused)
{
    static const char *const rows[] = {
        "",
        "NaN",
        "-Infinity",
        "01",
        "-",
        "1.",
        ".5",
        "+1",
        "1e",
        "tru",
        "nullx",
        "[1,]",
        "[1 2]",
        "{\"a\":1,}",
        "{'a':1}",
        "{\"a\"}",
        "{} x",
        "\xEF\xBB\xBF{}",
        "[[[[]]]]",
        "/**/1",
        "\"a\nb\"",
        "\"\\x41\"",
        "\"\\u12\"",
        "\"a",
        "\"\\",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "\"\\ud800\\u0041\"",
        "\"\xC0\xAF\"",
        "\"\xED\xA0\x80\"",
        "\"\xF4\x90\x80\x80\"",
        "\"\xE2\x82\"",
        "{\"a\":1,\"\\u0061\":2}",
        "{\"a\\u0000b\":1}",
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str got = {0};
        EXPECT(!rewrite(&arena, str_from(rows[i]), &got, &err) && err.kind == ERR_INVALID,
               "%s was read as %s", rows[i], got.ptr);
    }
}

TEST(a_duplicate_among_many_keys_is_found)
{
    for (int duplicate = 0; duplicate <= 1; duplicate++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
        for (int i = 0; i < 100; i++)
            buf_printf(&text, "%c\"k%d\":0", i ? ',' : '{', duplicate ? i % 99 : i);
        buf_add_byte(&text, '}');
        struct error err = {0};
        struct str got = {0};
        assert_int_equal(rewrite(&arena, (struct str){text.ptr, text.len}, &got, &err), !duplicate);
    }
}

/* Each mutant is refused or survives a round trip; ASan watches the rest. */
TEST(mutants_do_no_harm)
{
    static const char seed[] =
        "{\"a\":[1.5e3,\"x\\u00e9\\ud83d\\ude00\\n\",null],\"\xC3\xA9\":true}";
    static const char bytes[] = "\"\\{}[]:,ud0-e\x80\xF0";
    uint32_t random = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        random = random * 1664525 + 1013904223;
        const size_t len = sizeof seed - 1 - (round % 4 ? 0 : (random >> 4) % (sizeof seed - 1));
        char *mutant = arena_alloc(&arena, len, 1, &err);
        assert_non_null(mutant);
        memcpy(mutant, seed, len); // NOLINT(bugprone-not-null-terminated-result): on purpose
        mutant[(random >> 12) % len] = bytes[(random >> 24) % sizeof bytes];
        struct str once = {0};
        struct str twice = {0};
        if (!rewrite(&arena, (struct str){mutant, len}, &once, &err))
            continue;
        accepted++;
        EXPECT(rewrite(&arena, once, &twice, &err) && str_equal(once, twice), "%s", once.ptr);
    }
    assert_true(accepted > 100);
}

TEST(bad_bytes_are_written_as_valid_json)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
    json_put_string(&out, NULL, STR("a\xFF\xE2\x82"));
    assert_string_equal(out.ptr, "\"a\\ufffd\\ufffd\\ufffd\"");
}

/* Every byte at every place of every length, each in memory of just that size. */
TEST(a_plain_run_ends_where_it_would_byte_by_byte)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    for (size_t len = 1; len <= 50; len++) {
        char *text = arena_alloc(&arena, len, 1, &err);
        assert_non_null(text);
        for (size_t at = 0; at < len; at++) {
            for (int byte = 0; byte < 256; byte++) {
                memset(text, 'a', len);
                text[at] = (char)byte;
                const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
                assert_int_equal(json_plain_run((struct str){text, len}), plain ? len : at);
            }
        }
    }
}

/* Neighbours share one copy of the text, so none may be harmed by another's end or escapes. */
TEST(members_are_read_back_as_they_were_put)
{
    static const struct str pieces[] = {
        STR_INIT("a"),  STR_INIT("plain text"), STR_INIT("\""),       STR_INIT("\\"),
        STR_INIT("\n"), STR_INIT("\x7F"),       STR_INIT("\xC3\xA9"), STR_INIT("\xF0\x9D\xA0\x80"),
    };
    uint32_t random = 1;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
        struct error err = {0};
        struct str texts[3] = {0}, written = {0};
        for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
            do {
                random = random * 1664525 + 1013904223;
                buf_add(&out, pieces[(random >> 16) % ARRAY_LEN(pieces)]);
            } while (random >> 29);
            EXPECT_OK(arena_copy_buf(&arena, &out, &texts[i], &err));
            buf_clear(&out);
        }
        json_open(&out, NULL, '{');
        json_put_int(&out, "n", round);
        json_put_string(&out, texts[0].ptr, texts[1]);
        json_put_string(&out, "", texts[2]);
        json_close(&out, '}');
        const struct json *read = NULL;
        EXPECT_OK(buf_finish(&out, &written, &err) && json_parse(&arena, written, 1, &read, &err));
        assert_true(str_equal(json_get_string(read, texts[0].ptr), texts[1]));
        assert_true(str_equal(json_get_string(read, ""), texts[2]));
        JSON_EACH (member, read)
            assert_true(strlen(member->key.ptr) == member->key.len &&
                        strlen(member->text.ptr) == member->text.len);
    }
}

TEST(integers_are_written_as_printf_does)
{
    static const int64_t rows[] = {0, 1, -1, 9, 10, -10, 1234567890123, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
        char wanted[32];
        snprintf(wanted, sizeof wanted, "%" PRId64, rows[i]);
        json_put_int(&out, NULL, rows[i]);
        assert_string_equal(out.ptr, wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_read_is_written_unchanged_in_meaning),
        cmocka_unit_test(what_is_not_strictly_json_is_refused),
        cmocka_unit_test(a_duplicate_among_many_keys_is_found),
        cmocka_unit_test(mutants_do_no_harm),
        cmocka_unit_test(bad_bytes_are_written_as_valid_json),
        cmocka_unit_test(a_plain_run_ends_where_it_would_byte_by_byte),
        cmocka_unit_test(members_are_read_back_as_they_were_put),
        cmocka_unit_test(integers_are_written_as_printf_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
