/* clock - time in milliseconds, and RFC 3339. */
#pragma once
#include "common/error.h"
#include "common/str.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

int64_t clock_now(void);          /* since 1970, UTC */
int64_t clock_monotonic_ms(void); /* for time-outs: never steps, and counts a suspend */
void clock_sleep(int64_t ms);

struct clock_text {
    char text[40];
};
struct clock_text clock_format(int64_t ms);      /* "2026-12-25T10:00:00.000Z" */
struct clock_text clock_format_span(int64_t ms); /* "250ms", "45s", "1h30m": two units at most */
MUST_CHECK bool clock_parse(struct str text, int64_t *ms, struct error *err);
/* Numbers with units, as clock_format_span() writes them. Above zero, and up to ten years. */
MUST_CHECK bool clock_parse_span(struct str text, int64_t *ms, struct error *err);
