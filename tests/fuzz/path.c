/* A folded path stays under its base and folds to itself. The second line is a glob. */
#include "tests/fuzz/fuzz.h"

#include "common/glob.h"
#include "common/text.h"
#include "warden/policy/syntax/path.h"

FUZZ_TARGET(path)
{
    struct error err = {0};
    struct str given, glob, path, again;
    str_cut(input, '\n', &given, &glob);
    if (!FUZZ_ACCEPTS(path_fold(arena, STR("/base"), given, &path, &err)))
        return;
    REQUIRE(path_is_absolute(given) || path_is_under(path, STR("/base")));
    REQUIRE(!text_has_control(path) && str_find(path, STR("/../")) == path.len &&
            !str_ends(path, STR("/..")) && str_find(path, STR("//")) == path.len);
    REQUIRE(path_fold(arena, STR(""), path, &again, &err) && str_equal(again, path));
    REQUIRE(glob_matches(STR("/**"), path));
    if (FUZZ_ACCEPTS(glob_check(glob, &err)) && path_fold(arena, STR("/"), glob, &glob, &err)) {
        const bool matches = glob_matches(glob, path);
        REQUIRE(str_has(glob, '*') || matches == str_equal(glob, path));
    }
}
