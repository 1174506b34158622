/* Output comes out as UTF-8 without the secret, and the same however it is split. Its exact
 * bytes have no secret either, and what was altered cannot be written back. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "executor/file_tool/lossy_write.h"
#include "executor/filter/filter.h"

#define SECRET STR("s3cr3t-value")

static void collect(void *out, struct str filtered)
{
    buf_add(out, filtered);
}

static struct filter *the_filter(void)
{
    static struct arena arena;
    static struct filter *filter;
    struct error err = {0};
    if (!filter) {
        arena = arena_with_limit(64 * MIB);
        REQUIRE(filter_new(&arena, (struct str_list){(struct str[]){SECRET}, 1},
                           (struct str_list){0}, &filter, &err));
    }
    return filter;
}

FUZZ_TARGET(filter)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf pieces = buf_with_limit(16 * MIB);
    struct error err = {0};
    struct filter_stream *stream = NULL;
    filter_text(the_filter(), input, &whole);
    REQUIRE(filter_stream_new(the_filter(), arena, collect, &pieces, &stream, &err));
    filter_stream_add(stream, str_slice(input, 0, input.len / 3));
    filter_stream_add(stream, str_skip(input, input.len / 3));
    filter_stream_end(stream);

    const struct str text = fuzz_text(&whole);
    REQUIRE(text_is_utf8(text) && !str_has(text, '\033') && str_find(text, SECRET) == text.len);
    REQUIRE(str_equal(text, fuzz_text(&pieces)));

    struct marked marked;
    CLEANUP(buf_release) struct buf exact = buf_with_limit(16 * MIB);
    REQUIRE(filter_mark(the_filter(), arena, input, &marked, &err));
    marked_add(&exact, marked, MARKED_EXACT);
    REQUIRE(str_count(fuzz_text(&exact), SECRET) == 0);
    REQUIRE(marked_has_marks(marked) || str_equal(fuzz_text(&exact), input));
    if (FUZZ_ACCEPTS(lossy_write_check(arena, the_filter(), input, text, KIB, &err)))
        REQUIRE(!text.len || str_equal(text, input) || str_count(input, STR(FILTER_MASK)) ||
                str_count(input, STR("\xEF\xBF\xBD")));
}
