/* Our two readers of regular expressions take any that compiles, and a translation compiles. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/lint/redos.h"
#include "warden/policy/syntax/ecma.h"

FUZZ_TARGET(pattern)
{
    enum { SUBJECT_MAX_BYTES = 12 }; /* too short to reach the matcher's cap, which is slow */
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    const struct regex *pattern = NULL;
    struct redos found;
    if (!regex_new(arena, input, REGEX_WHOLE, &pattern, &err))
        return;
    REQUIRE(redos_find(arena, input, REGEX_WHOLE, SUBJECT_MAX_BYTES, &found, &err));
    if (ecma_add_pattern(&out, input))
        REQUIRE(regex_new(arena, fuzz_text(&out), REGEX_ANYWHERE, &pattern, &err));
}
