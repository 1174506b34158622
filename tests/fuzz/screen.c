/* What reaches a terminal is the same however it is split, is left as it is by a second pass, and
 * holds no string for the terminal to keep or to send back. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "executor/filter/screen.h"

static void pass(struct arena *arena, struct str input, size_t size, struct buf *out)
{
    struct error err = {0};
    struct screen screen = {0};
    const unsigned char *marks = arena_alloc(arena, input.len + 1, 1, &err);
    REQUIRE(marks);
    for (; input.len > 0; input = str_skip(input, size))
        screen_add(&screen, (struct marked){str_slice(input, 0, size), marks}, out);
}

FUZZ_TARGET(screen)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf bytewise = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf again = buf_with_limit(16 * MIB);
    pass(arena, input, input.len, &whole);
    pass(arena, input, 1, &bytewise);
    const struct str shown = fuzz_text(&whole);
    pass(arena, shown, shown.len, &again);
    REQUIRE(str_equal(shown, fuzz_text(&bytewise)) && str_equal(shown, fuzz_text(&again)));
    REQUIRE(text_is_utf8(shown) && !str_has(shown, '\005'));
    REQUIRE(str_count(shown, STR("\033]")) == str_count(shown, STR(";?\033\\")));
    REQUIRE(str_count(shown, STR("\033P")) + str_count(shown, STR("\033_")) == 0);
}
