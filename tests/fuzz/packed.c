/* Any bytes can be unpacked or are refused, and a text that repeats itself comes back whole. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "warden/model/packed_text.h"

FUZZ_TARGET(packed)
{
    (void)arena;
    CLEANUP(buf_release) struct buf text = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf packed = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf again = buf_with_limit(16 * MIB);
    const bool is_sound = packed_text_unpack(&again, input);
    REQUIRE(is_sound || str_has(input, PACKED_TEXT_MARK));
    if (str_has(input, PACKED_TEXT_MARK) || !text_is_utf8(input))
        return;

    json_put_string(&text, NULL, input);
    const size_t quoted = text.len;
    buf_add(&text, input);
    buf_add(&text, input);
    packed_text_add(&packed, fuzz_text(&text), quoted);
    buf_clear(&again);
    REQUIRE(packed.len <= text.len && text_is_utf8(fuzz_text(&packed)));
    REQUIRE(packed_text_unpack(&again, fuzz_text(&packed)));
    REQUIRE(str_equal(fuzz_text(&again), fuzz_text(&text)));
}
