/* zone_rule - the POSIX TZ string that ends a TZif file, like "CET-1CEST,M3.5.0,M10.5.0/3".
 *
 * It gives the offset for all the years that the file's table does not reach.
 */
#pragma once
#include "common/str.h"

struct zone_date {
    enum { ZONE_WEEKDAY_OF_MONTH, ZONE_DAY_WITHOUT_LEAP, ZONE_DAY_FROM_ZERO } form;
    int64_t month, week, day;
    int64_t time; /* seconds from that day's midnight, on the clock before the change */
};

/* Offsets are seconds ahead of UTC. */
struct zone_rule {
    int64_t standard, summer;
    bool has_summer;
    struct zone_date start, end;
};

MUST_CHECK bool zone_rule_parse(struct str text, struct zone_rule *out);
int64_t zone_rule_offset(const struct zone_rule *rule, int64_t time);
