#include "warden/policy/syntax/zone_rule.h"

#include <ctype.h>

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)

enum { CLOCK_MAX_HOURS = 167, FIRST_OF_MARCH = 60, THURSDAY = 4 };

static bool take_number(struct str *rest, int64_t min, int64_t max, int64_t *out)
{
    return str_to_int(str_take_digits(rest), out) && *out >= min && *out <= max;
}

static bool take_name(struct str *rest)
{
    struct str name;
    if (str_take_byte(rest, '<'))
        return str_cut(*rest, '>', &name, rest);
    const size_t len = rest->len;
    while (rest->len > 0 && isalpha((unsigned char)rest->ptr[0]))
        *rest = str_skip(*rest, 1);
    return rest->len < len;
}

/* [+-]h[:m[:s]] */
static bool take_clock(struct str *rest, int64_t *out)
{
    const bool negative = !str_take_byte(rest, '+') && str_take_byte(rest, '-');
    int64_t hours = 0, minutes = 0, seconds = 0;
    if (!take_number(rest, 0, CLOCK_MAX_HOURS, &hours) ||
        (str_take_byte(rest, ':') && !take_number(rest, 0, 59, &minutes)) ||
        (str_take_byte(rest, ':') && !take_number(rest, 0, 59, &seconds)))
        return false;
    *out = ((hours * HOUR) + (minutes * 60) + seconds) * (negative ? -1 : 1);
    return true;
}

/* POSIX counts westwards. */
static bool take_offset(struct str *rest, int64_t *out)
{
    if (!take_clock(rest, out))
        return false;
    *out = -*out;
    return true;
}

static bool take_day(struct str *rest, struct zone_date *out)
{
    if (str_take_byte(rest, 'M')) {
        out->form = ZONE_WEEKDAY_OF_MONTH;
        return take_number(rest, 1, 12, &out->month) && str_take_byte(rest, '.') &&
               take_number(rest, 1, 5, &out->week) && str_take_byte(rest, '.') &&
               take_number(rest, 0, 6, &out->day);
    }
    const bool from_one = str_take_byte(rest, 'J');
    out->form = from_one ? ZONE_DAY_WITHOUT_LEAP : ZONE_DAY_FROM_ZERO;
    return take_number(rest, from_one, 365, &out->day);
}

static bool take_date(struct str *rest, struct zone_date *out)
{
    out->time = 2 * HOUR;
    return str_take_byte(rest, ',') && take_day(rest, out) &&
           (!str_take_byte(rest, '/') || take_clock(rest, &out->time));
}

bool zone_rule_parse(struct str text, struct zone_rule *out)
{
    *out = (struct zone_rule){0};
    if (!take_name(&text) || !take_offset(&text, &out->standard))
        return false;
    if (text.len == 0)
        return true;
    out->has_summer = true;
    out->summer = out->standard + HOUR;
    return take_name(&text) && (str_starts(text, STR(",")) || take_offset(&text, &out->summer)) &&
           take_date(&text, &out->start) && take_date(&text, &out->end) && text.len == 0;
}

/* In days since 1970. The month counts from 1, and 13 is the next January. */
static int64_t first_of_month(int64_t year, int64_t month)
{
    /* With years that start in March, a leap day is the last of its year. */
    year -= month < 3;
    month += month < 3 ? 9 : -3;
    return (365 * year) + (year / 4) - (year / 100) + (year / 400) + (((153 * month) + 2) / 5) -
           719468;
}

static int64_t day_of(const struct zone_date *date, int64_t year)
{
    if (date->form == ZONE_DAY_FROM_ZERO)
        return first_of_month(year, 1) + date->day;
    if (date->form == ZONE_DAY_WITHOUT_LEAP)
        return date->day < FIRST_OF_MARCH ? first_of_month(year, 1) + date->day - 1
                                          : first_of_month(year, 3) + date->day - FIRST_OF_MARCH;
    const int64_t first = first_of_month(year, date->month);
    const int64_t wait = (((date->day - THURSDAY - first) % 7) + 7) % 7;
    const int64_t day = first + wait + (7 * (date->week - 1));
    return day < first_of_month(year, date->month + 1) ? day : day - 7; /* week 5 is the last */
}

int64_t zone_rule_offset(const struct zone_rule *rule, int64_t time)
{
    if (!rule->has_summer)
        return rule->standard;
    /* The latest change that has passed decides. The year is a guess, and changes may spill over
     * New Year, so the neighbours are looked at too. */
    const int64_t guess = 1970 + (time / (DAY * 146097 / 400));
    int64_t latest = INT64_MIN, offset = rule->standard;
    for (int64_t year = guess - 2; year <= guess + 1; year++) {
        const int64_t start =
            (day_of(&rule->start, year) * DAY) + rule->start.time - rule->standard;
        const int64_t end = (day_of(&rule->end, year) * DAY) + rule->end.time - rule->summer;
        if (start <= time && start >= latest) {
            latest = start;
            offset = rule->summer;
        }
        if (end <= time && end >= latest) {
            latest = end;
            offset = rule->standard;
        }
    }
    return offset;
}
