#include "warden/policy/syntax/hours.h"

#include "common/clock.h"

enum { WEEK_DAYS = 7, DAY_MINUTES = 24 * 60, THURSDAY = 3, EVERY_DAY = (1 << WEEK_DAYS) - 1 };

static struct str take_last_word(struct str *rest)
{
    size_t at = rest->len;
    while (at > 0 && rest->ptr[at - 1] != ' ')
        at--;
    const struct str word = str_skip(*rest, at);
    *rest = str_trim(str_slice(*rest, 0, at));
    return word;
}

static bool parse_day(struct str text, unsigned *day, struct error *err)
{
    static const char *const names[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    text = str_trim(text);
    for (*day = 0; *day < WEEK_DAYS; ++*day)
        if (str_is_caseless(text, names[*day]))
            return true;
    return fail(err, ERR_INVALID,
                "unknown day \"%.*s\"; use Mon, Tue, Wed, Thu, Fri, Sat and Sun, as in Mon-Wed,Sat",
                STR_ARG(text));
}

static bool parse_days(struct str rest, unsigned *days, struct error *err)
{
    for (bool more = true; more;) {
        struct str range, from, to;
        more = str_cut(rest, ',', &range, &rest);
        if (!str_cut(range, '-', &from, &to))
            to = from;
        unsigned day = 0, last = 0;
        if (!parse_day(from, &day, err) || !parse_day(to, &last, err))
            return false;
        for (; day != last; day = (day + 1) % WEEK_DAYS)
            *days |= 1U << day;
        *days |= 1U << last;
    }
    return true;
}

static bool take_time(struct str *rest, int64_t *minute_of_day)
{
    const struct str hours = str_take_digits(rest);
    if (!str_take_byte(rest, ':'))
        return false;
    const struct str minutes = str_take_digits(rest);
    int64_t hour = 0, minute = 0;
    if (hours.len > 2 || minutes.len != 2 || !str_to_int(hours, &hour) ||
        !str_to_int(minutes, &minute))
        return false;
    *minute_of_day = (hour * 60) + minute;
    return minute < 60 && *minute_of_day <= DAY_MINUTES;
}

static bool parse_window(struct str text, struct hours *out, struct error *err)
{
    struct str rest = text;
    int64_t end = 0;
    if (!take_time(&rest, &out->start) || !str_take_byte(&rest, '-') || !take_time(&rest, &end) ||
        rest.len > 0 || out->start == DAY_MINUTES)
        return fail(err, ERR_INVALID,
                    "\"%.*s\" is no span of time; write it like Mon-Fri 09:00-17:00 Europe/Berlin",
                    STR_ARG(text));
    if (end == out->start)
        return fail(err, ERR_INVALID, "\"%.*s\" is empty; a whole day is 00:00-24:00",
                    STR_ARG(text));
    out->length = end - out->start + (end < out->start ? DAY_MINUTES : 0);
    return true;
}

bool hours_parse(struct arena *arena, struct str text, struct hours *out, struct error *err)
{
    *out = (struct hours){0};
    struct str days = str_trim(text);
    const struct str zone = take_last_word(&days);
    const struct str window = take_last_word(&days);
    if (days.len == 0)
        return fail(err, ERR_INVALID,
                    "hours need days, times and a zone, like Mon-Fri 09:00-17:00 Europe/Berlin");
    return parse_window(window, out, err) && parse_days(days, &out->days, err) &&
           zone_load(arena, zone, &out->zone, err);
}

/* Rounds down, before 1970 too. */
static int64_t divide(int64_t a, int64_t b)
{
    return (a / b) - (a % b < 0);
}

bool hours_include(const struct hours *hours, int64_t now_ms)
{
    const int64_t now = divide(now_ms, SECOND_MS);
    /* On a clock that is set back by `start`, every window opens at midnight. */
    const int64_t minute = divide(now + zone_offset(hours->zone, now), 60) - hours->start;
    const int64_t day = divide(minute, DAY_MINUTES);
    const int64_t weekday = ((day % WEEK_DAYS) + WEEK_DAYS + THURSDAY) % WEEK_DAYS;
    return (hours->days >> weekday & 1U) && minute - (day * DAY_MINUTES) < hours->length;
}

bool hours_are_all(const struct hours *hours)
{
    return hours->days == EVERY_DAY && hours->length == DAY_MINUTES;
}
