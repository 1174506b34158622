/* Times and spans read back as they are written, and a window of hours is open at some time. */
#include "tests/fuzz/fuzz.h"

#include "common/clock.h"
#include "warden/audit/typed_time.h"
#include "warden/policy/syntax/hours.h"

FUZZ_TARGET(clock)
{
    struct error err = {0};
    int64_t ms = 0, again = 0;
    /* An offset can lead out of the years 0 to 9999, which are all that RFC 3339 has. */
    if (FUZZ_ACCEPTS(clock_parse(input, &ms, &err)) &&
        clock_parse(str_from(clock_format(ms).text), &again, &err))
        REQUIRE(again == ms);
    if (FUZZ_ACCEPTS(clock_parse_span(input, &ms, &err)))
        REQUIRE(clock_parse_span(str_from(clock_format_span(ms).text), &again, &err) && again > 0 &&
                again <= ms);

    /* What a person types may be any time that a program writes. */
    struct typed_time typed = {0};
    const bool is_typed = typed_time_parse(input, 0, &typed, &err);
    if (input.len <= sizeof "2026-01-31T09:00:00.000+01:00" && clock_parse(input, &ms, &err))
        REQUIRE(is_typed && typed.at == ms && typed.length_ms > 0);

    struct hours hours;
    if (!hours_parse(arena, input, &hours, &err))
        return;
    bool is_ever_open = false;
    for (int64_t day = 0; day < 7; day++)
        is_ever_open |= hours_include(&hours, (day * DAY_MS) + (hours.start * MINUTE_MS));
    REQUIRE(hours.length > 0 && (is_ever_open || !str_ends(input, STR(" UTC"))));
}
