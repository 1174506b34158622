/* Any TZif file or TZ string that is read gives an offset for any time. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/syntax/zone.h"
#include "warden/policy/syntax/zone_rule.h"

FUZZ_TARGET(zone)
{
    static const int64_t times[] = {-62167219200, -1, 0, 1798000000, 1782000000, 253402300799};
    struct error err = {0};
    struct zone_rule rule;
    const struct zone *zone = NULL;
    const bool is_rule = zone_rule_parse(input, &rule);
    const bool is_file = FUZZ_ACCEPTS(zone_parse(arena, input, &zone, &err));
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        const int64_t by_rule = is_rule ? zone_rule_offset(&rule, times[i]) : 0;
        const int64_t by_file = is_file ? zone_offset(zone, times[i]) : 0;
        REQUIRE(!is_rule || by_rule == rule.standard || by_rule == rule.summer);
        REQUIRE(by_file >= INT32_MIN && by_file <= INT32_MAX);
    }
}
