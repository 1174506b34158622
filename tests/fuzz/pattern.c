/* Our two readers of regular expressions take any that compiles, and a translation compiles. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/lint/runaway.h"
#include "warden/policy/syntax/ecma.h"

FUZZ_TARGET(pattern)
{
    enum { SUBJECT_MAX_BYTES = 12 }; /* too short to reach the matcher's cap, which is slow */
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    const struct pattern *pattern = NULL;
    struct runaway found;
    if (!pattern_new(arena, input, PATTERN_WHOLE, &pattern, &err))
        return;
    REQUIRE(runaway_find(arena, input, PATTERN_WHOLE, SUBJECT_MAX_BYTES, &found, &err));
    if (ecma_add_pattern(&out, input))
        REQUIRE(pattern_new(arena, fuzz_text(&out), PATTERN_ANYWHERE, &pattern, &err));
}
