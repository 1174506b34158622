#include "common/clock.h"
#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define MAX_SPAN_MS (3653 * DAY_MS)

static const struct {
    const char *name;
    int64_t ms;
} units[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

static int64_t read_clock(clockid_t id)
{
    struct timespec now;
    REQUIRE(clock_gettime(id, &now) == 0);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_monotonic_ms(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

void clock_sleep(int64_t ms)
{
    struct timespec left = {ms / SECOND_MS, ms % SECOND_MS * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

struct clock_text clock_format(int64_t ms)
{
    /* All events of a batch have one time. */
    static _Thread_local int64_t last_ms;
    static _Thread_local struct clock_text out;
    if (ms == last_ms && out.text[0])
        return out;
    last_ms = ms;
    const int64_t fraction = (ms % SECOND_MS + SECOND_MS) % SECOND_MS;
    const time_t seconds = ms / SECOND_MS - (ms % SECOND_MS < 0);
    struct tm tm = {0};
    gmtime_r(&seconds, &tm);
    const size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &tm);
    snprintf(out.text + len, sizeof out.text - len, ".%03dZ", (int)fraction);
    return out;
}

struct clock_text clock_format_span(int64_t ms)
{
    struct clock_text out = {"0s"};
    size_t i = 0;
    while (i < ARRAY_LEN(units) && ms < units[i].ms)
        i++;
    if (i == ARRAY_LEN(units))
        return out;
    const int len =
        snprintf(out.text, sizeof out.text, "%" PRId64 "%s", ms / units[i].ms, units[i].name);
    const int64_t rest = i + 1 < ARRAY_LEN(units) ? ms % units[i].ms / units[i + 1].ms : 0;
    if (rest)
        snprintf(out.text + len, sizeof out.text - (size_t)len, "%" PRId64 "%s", rest,
                 units[i + 1].name);
    return out;
}

/* Takes what fits `form` off the front: each run of '0' is a field of that many digits. */
static bool take_fields(struct str *s, const char *form, int *fields)
{
    size_t at = 0;
    for (; form[at]; at++) {
        const int c = at < s->len ? toupper((unsigned char)s->ptr[at]) : 0;
        if (form[at] == '0' && isdigit(c))
            *fields = *fields * 10 + (c - '0');
        else if (form[at] != '0' && (c == form[at] || (form[at] == 'T' && c == ' ')))
            fields++;
        else
            return false;
    }
    *s = str_skip(*s, at);
    return true;
}

static bool take_fraction(struct str *s, int64_t *ms)
{
    if (!str_starts(*s, STR(".")))
        return true;
    size_t at = 1;
    for (int64_t worth = 100; at < s->len && isdigit((unsigned char)s->ptr[at]); at++, worth /= 10)
        *ms += worth * (s->ptr[at] - '0');
    *s = str_skip(*s, at);
    return at > 1;
}

static bool read_offset(struct str s, int64_t *ms)
{
    if (str_is_caseless(s, "Z"))
        return true;
    const bool ahead = str_starts(s, STR("+"));
    int fields[3] = {0};
    if (!take_fields(&s, ahead ? "+00:00" : "-00:00", fields) || s.len)
        return false;
    *ms = (fields[1] * HOUR_MS + fields[2] * MINUTE_MS) * (ahead ? 1 : -1);
    return fields[1] < 24 && fields[2] < 60;
}

bool clock_parse(struct str text, int64_t *ms, struct error *err)
{
    struct str rest = text;
    int f[6] = {0};
    int64_t fraction = 0;
    int64_t offset = 0;
    if (take_fields(&rest, "0000-00-00T00:00:00", f) && take_fraction(&rest, &fraction) &&
        read_offset(rest, &offset) && f[3] < 24 && f[4] < 60 && f[5] <= 60) {
        struct tm day = {.tm_year = f[0] - 1900, .tm_mon = f[1] - 1, .tm_mday = f[2]};
        const int64_t midnight = timegm(&day) * SECOND_MS;
        if (day.tm_mon == f[1] - 1 && day.tm_mday == f[2]) { /* timegm moves 30 February on */
            *ms =
                midnight + f[3] * HOUR_MS + f[4] * MINUTE_MS + f[5] * SECOND_MS + fraction - offset;
            return true;
        }
    }
    return fail(err, ERR_INVALID,
                "expected an RFC 3339 time such as 2026-12-25T10:00:00Z, found \"%.*s\"",
                STR_ARG(text_prefix(text, 64)));
}

static struct str take_while(struct str *s, int (*fits)(int))
{
    size_t len = 0;
    while (len < s->len && fits((unsigned char)s->ptr[len]))
        len++;
    const struct str taken = str_slice(*s, 0, len);
    *s = str_trim(str_skip(*s, len));
    return taken;
}

/* A number and its unit; -1 if there is none. */
static int64_t take_span_part(struct str *s)
{
    int64_t count = 0;
    if (!str_to_int(take_while(s, isdigit), &count))
        return -1;
    const struct str unit = take_while(s, isalpha);
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (str_is(unit, units[i].name) && count <= MAX_SPAN_MS / units[i].ms)
            return count * units[i].ms;
    return -1;
}

bool clock_parse_span(struct str text, int64_t *ms, struct error *err)
{
    int64_t total = 0;
    int64_t part = 0;
    for (struct str rest = text; rest.len && part >= 0 && total <= MAX_SPAN_MS; total += part)
        part = take_span_part(&rest);
    if (part < 0 || total <= 0 || total > MAX_SPAN_MS)
        return fail(err, ERR_INVALID,
                    "expected a length of time such as 500ms, 5s, 30m, 1h30m or 7d, found \"%.*s\"",
                    STR_ARG(text_prefix(text, 64)));
    *ms = total;
    return true;
}
