/* The first line is a value and the rest a text. A text names no word that it lacks, and its links
 * are parts of it that do not overlap. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/sources/mention.h"
#include "warden/policy/syntax/link.h"

FUZZ_TARGET(mention)
{
    struct error err = {0};
    struct str value, text;
    struct url url;
    str_cut(input, '\n', &value, &text);
    const char *end = text.ptr;
    for (struct str rest = text, link; link_next(&rest, &link); end = link.ptr + link.len)
        REQUIRE(link.len > 0 && link.ptr >= end && link.ptr + link.len <= text.ptr + text.len &&
                !str_has(link, ' '));
    for (struct str rest = text, link; link_next(&rest, &link);) {
        const struct str longest = link_at_longest(text, link);
        REQUIRE(str_starts(longest, link) && longest.ptr + longest.len <= text.ptr + text.len);
    }
    if (!link_parse(arena, value, &url, &err) || !arena_copy(arena, text, &text, &err))
        return;
    for (enum sought_kind kind = SOUGHT_TEXT; kind <= SOUGHT_OTHER; kind++) {
        const struct sought sought = {kind, value, .url = &url};
        int64_t budget = (int64_t)MIB;
        bool found = false, is_all = false;
        (void)FUZZ_ACCEPTS(mention_find(&sought, text, &budget, &found, &err) &&
                           mention_is(&sought, text, &is_all, &err));
        if ((found || is_all) && (kind == SOUGHT_TEXT || kind == SOUGHT_PATH))
            REQUIRE(str_find(text, value) < text.len);
        if (found && kind == SOUGHT_ADDRESS && value.len >= 6 && str_trim(value).len == value.len &&
            value.len <= 256 && !str_has(value, '\0'))
            REQUIRE(mention_resembles(&sought, text));
    }
}
