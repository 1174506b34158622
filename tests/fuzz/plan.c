/* A journal is read or refused, and none that is read has a path that leaves its folder. */
#include "tests/fuzz/fuzz.h"

#include "executor/changes/plan.h"

FUZZ_TARGET(plan)
{
    struct error err = {0};
    struct plan plan;
    if (!FUZZ_ACCEPTS(plan_parse(arena, input, &plan, &err)))
        return;
    for (size_t i = 0; i < plan.count; i++) {
        const struct str path = plan.steps[i].path;
        REQUIRE(plan.steps[i].root < plan.root_count && plan_skip(&plan, i) <= plan.count);
        REQUIRE(path.len && path.ptr[0] != '/' && str_find(path, STR("/../")) == path.len &&
                !str_starts(path, STR("../")));
    }
}
