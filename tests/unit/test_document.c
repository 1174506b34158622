#include "common/document.h"
#include "tests/unit/unit.h"

static void expect_text(struct doc doc, struct str want)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct str got = {0};
    EXPECT_OK(doc_finish(doc, &arena, &got, &err));
    EXPECT(str_equal(got, want), "got %s, want %.*s", got.ptr, STR_ARG(want));
}

TEST(members_keep_their_order_and_need_no_closing)
{
    CLEANUP(doc_release) struct doc root = doc_new_object(KIB);
    const struct doc list = doc_array(root, "z");
    doc_printf(root, "path", "/a/%s", "b");
    doc_int(doc_object(list, NULL), "least", INT64_MIN);
    doc_bool(list, NULL, false);
    doc_null(list, NULL);
    doc_optional(root, "absent", STR(""));
    doc_value(root, "absent", NULL);
    doc_string(root, "empty", (struct str){0});
    doc_strings(root, "a", (struct str_list){(struct str[]){STR("x"), STR("")}, 2});
    expect_text(root, STR("{\"z\":[{\"least\":-9223372036854775808},false,null],"
                          "\"path\":\"/a/b\",\"empty\":\"\",\"a\":[\"x\",\"\"]}"));
}

TEST(numbers_stay_as_they_were_written)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    const struct json *value = NULL;
    EXPECT_OK(json_parse(&arena, STR("[1.50, -0, 1e999, 99999999999999999999]"), 2, &value, &err));
    CLEANUP(doc_release) struct doc root = doc_new_array(KIB);
    doc_value(root, NULL, value);
    doc_raw(root, NULL, STR("{\"n\":0.10}"));
    expect_text(root, STR("[[1.50,-0,1e999,99999999999999999999],{\"n\":0.10}]"));
}

static void expect_same_escaping(struct str text) /* a NUL follows it */
{
    CLEANUP(doc_release) struct doc root = doc_new_object(KIB);
    CLEANUP(buf_release) struct buf want = buf_with_limit(KIB);
    doc_string(root, text.ptr, text);
    json_open(&want, NULL, '{');
    json_put_string(&want, text.ptr, text);
    json_close(&want, '}');
    expect_text(root, (struct str){want.ptr, want.len});
}

TEST(keys_and_values_are_escaped_as_by_our_own_writer)
{
    for (unsigned pair = 0; pair <= 0xFFFF; pair++)
        expect_same_escaping((struct str){(char[]){(char)(pair >> 8), (char)pair, 0}, 2});
    expect_same_escaping(STR("a\u202E\u2066\u2028é\U0001D800\xed\xa0\x80\xe2\x80\"\\\\b\\\b\0z"));
}

TEST(a_document_over_its_cap_says_so_at_the_end)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct str text = {0};
    CLEANUP(doc_release) struct doc root = doc_new_array(8);
    doc_text(root, NULL, "1234");
    expect_text(root, STR("[\"1234\"]"));
    doc_text(root, NULL, ""); /* over only by its punctuation */
    EXPECT(!doc_finish(root, &arena, &text, &err) && err.kind == ERR_INVALID, "not refused");
    doc_int(doc_object(doc_array(root, NULL), NULL), "ignored", 1);
    EXPECT(!doc_check(root, &err) && err.kind == ERR_INVALID, "not refused");
    CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
    doc_write(root, &out);
    EXPECT(!buf_finish(&out, &text, &err), "the buffer has not failed");
}

TEST(a_buffer_that_failed_fails_the_document)
{
    struct error err = {0};
    CLEANUP(doc_release) struct doc root = doc_new_array(KIB);
    CLEANUP(buf_release) struct buf text = buf_with_limit(2);
    buf_add_text(&text, "ab");
    doc_string(root, NULL, doc_built(root, &text));
    expect_text(root, STR("[\"ab\"]"));
    buf_add_text(&text, "c");
    doc_string(root, NULL, doc_built(root, &text));
    EXPECT(!doc_check(root, &err), "cut text was taken");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_their_order_and_need_no_closing),
        cmocka_unit_test(numbers_stay_as_they_were_written),
        cmocka_unit_test(keys_and_values_are_escaped_as_by_our_own_writer),
        cmocka_unit_test(a_document_over_its_cap_says_so_at_the_end),
        cmocka_unit_test(a_buffer_that_failed_fails_the_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
