/* Whatever calls and definitions `rules init` reads, its draft loads and is safe to print. */
#include "tests/fuzz/fuzz.h"

#include "warden/authoring/rules_draft.h"

FUZZ_TARGET(draft)
{
    struct error err = {0};
    struct rules_draft draft;
    if (FUZZ_ACCEPTS(rules_draft_make(arena, input, STR("a"), &draft, &err)))
        REQUIRE(fuzz_is_visible(draft.text));
    else
        REQUIRE(!str_starts(str_from(err.text), STR("the draft:")));
}
