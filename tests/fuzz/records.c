/* Any bytes are counted or refused, and a record that we add to them counts as one more. */
#include "tests/fuzz/fuzz.h"

#include "common/record_batch.h"

FUZZ_TARGET(records)
{
    (void)arena;
    size_t count = 0, with_ours = 0;
    const bool is_whole = record_batch_count(input, &count);
    REQUIRE(count <= input.len);

    CLEANUP(buf_release) struct buf more = buf_with_limit(3 * input.len + KIB);
    record_batch_add(&more, input, input);
    buf_add(&more, input);
    REQUIRE(record_batch_count(fuzz_text(&more), &with_ours) == (is_whole || !input.len));
    REQUIRE(with_ours == count + 1);
}
