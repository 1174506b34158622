/* What is read is written as JSON that reads back the same, and any bytes as a sound string. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"

FUZZ_TARGET(json)
{
    CLEANUP(buf_release) struct buf first = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf second = buf_with_limit(16 * MIB);
    struct error err = {0};
    const struct json *value = NULL;
    json_put_string(&first, NULL, input);
    REQUIRE(json_parse(arena, fuzz_text(&first), 1, &value, &err));
    REQUIRE(str_equal(value->text, input) == text_is_utf8(input));

    if (!FUZZ_ACCEPTS(json_parse(arena, input, JSON_REQUEST_DEPTH, &value, &err)))
        return;
    REQUIRE(text_is_utf8(input));
    buf_clear(&first);
    json_put_sorted(&first, NULL, value);
    REQUIRE(json_parse(arena, fuzz_text(&first), JSON_REQUEST_DEPTH, &value, &err));
    json_put_value(&second, NULL, value);
    REQUIRE(str_equal(fuzz_text(&first), fuzz_text(&second)));
}
