/* Two numbers, a line each, are written as what they are, and ordered as strtod() has them. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/syntax/decimal.h"

#include <stdlib.h>

static bool read_one(struct arena *arena, struct str text, struct decimal *number, double *rounded)
{
    struct error err = {0};
    struct str written;
    struct decimal again;
    const struct json *json = NULL;
    if (!FUZZ_ACCEPTS(decimal_parse(arena, text, number, &err)))
        return false;
    REQUIRE(decimal_format(arena, number, &written, &err) && arena_copy(arena, text, &text, &err));
    REQUIRE(json_parse(arena, written, 1, &json, &err) && json->type == JSON_NUMBER);
    REQUIRE(decimal_parse(arena, written, &again, &err) && decimal_compare(&again, number) == 0);
    *rounded = strtod(text.ptr, NULL);
    REQUIRE(*rounded == strtod(written.ptr, NULL));
    return true;
}

FUZZ_TARGET(decimal)
{
    struct str first, second;
    struct decimal a, b;
    double x = 0, y = 0;
    str_cut(input, '\n', &first, &second);
    if (!read_one(arena, first, &a, &x) || !read_one(arena, second, &b, &y))
        return;
    const int order = decimal_compare(&a, &b), reverse = decimal_compare(&b, &a);
    REQUIRE((order < 0) == (reverse > 0) && (order == 0) == (reverse == 0));
    REQUIRE(x == y || (x < y ? order < 0 : order > 0));
}
