#include "tests/unit/unit.h"

#include "warden/model/mask.h"

struct row {
    const char *sensitive, *given, *want;
};

static void check(const struct row *rows, size_t count,
                  bool (*mask)(struct arena *, struct str, struct str *, struct error *))
{
    for (const struct row *row = rows; row < rows + count; row++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str text = str_from(row->given);
        EXPECT_OK(mask(&arena, str_from(row->sensitive), &text, &err));
        EXPECT(str_is(text, row->want), "%s gave %.*s", row->given, STR_ARG(text));
    }
}

TEST(test_text)
{
    static const struct row rows[] = {
        {"", "all stays", "all stays"},
        {"[\"hunter2\"]", "xHUNTER2y hunter", "x[masked]y hunter"},
        {"[\"correct horse battery\"]", "\"correct hor...\"", "\"[masked]...\""},
        {"[\"a b/c\"]", "?q=a+b%2Fc&r=a%2520b%252fc", "?q=[masked]&r=[masked]"},
        {"[\"a\\\"b\\n\"]", "1 a\\\\\\\"b\\\\n 2", "1 [masked] 2"},
        {"[\"abcd\"]", "\\u0061bc\\u005cu0064.", "[masked]."},
        {"[\"\U0001F511\"]", "<\\ud83d\\uDD11>", "<[masked]>"},
        {"[\"50%41\"]", "50%2541 \\u00350%41", "[masked] [masked]"},
        {"[\"newer\"]", "C:\\newer", "C:\\[masked]"},
        {"[\"42\"]", "42 142 pin42 \\n42", "[masked] 142 pin[masked] \\n[masked]"},
        {"[\"1234567\u00e9\"]", "1234567\u00e8!", "[masked]!"},
        {"[\"abcd\"]", "\\ud800 \\u12 %4 \xff\\", "\\ud800 \\u12 %4 \xff\\"},
    };
    check(rows, ARRAY_LEN(rows), mask_text);
}

TEST(test_json)
{
    static const struct row rows[] = {
        {"[\"denied\"]", "{\"status\":\"denied\",\"parameters\":{\"status\":\"denied\"}}",
         "{\"status\":\"denied\",\"parameters\":{\"status\":\"[masked]\"}}"},
        {"[\"7\"]", "{\"attempt\":7,\"parameters\":{\"a\":[7,17,null]}}",
         "{\"attempt\":7,\"parameters\":{\"a\":[\"[masked]\",17,null]}}"},
        {"[\"true\",\"false\"]", "{\"retryable\":true,\"parameters\":{\"a\":false}}",
         "{\"retryable\":true,\"parameters\":{\"a\":\"[masked]\"}}"},
        {"[\"ab\"]", "{\"reason\":\"table\",\"run\":{\"source\":\"-pab\"}}",
         "{\"reason\":\"table\",\"run\":{\"source\":\"-p[masked]\"}}"},
        {"[\"x\"]", "{\"digest\":\"ab\",\"files\":[{\"base64\":\"eA==\"}]}",
         "{\"digest\":\"masked\",\"files\":[{\"base64\":\"[masked]\"}]}"},
    };
    check(rows, ARRAY_LEN(rows), mask_json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_text), cmocka_unit_test(test_json)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
