#include "warden/audit/typed_time.h"

#include <ctype.h>
#include <stdio.h>

enum { TEXT_BYTES = 48 };

static struct str without_zone(struct str text)
{
    const size_t zone = str_ends(text, STR("utc")) ? 3 : str_ends(text, STR("z")) ? 1 : 0;
    return str_trim(str_slice(text, 0, text.len - zone));
}

static bool parse_lower_case(struct str text, int64_t now, struct typed_time *out,
                             struct error *err)
{
    /* What each way of writing lacks of RFC 3339. */
    static const struct {
        const char *rest;
        int64_t length_ms;
    } ways[] = {{"T00:00:00Z", DAY_MS}, {":00Z", MINUTE_MS}, {"Z", SECOND_MS}, {"", SECOND_MS}};

    int64_t span = 0;
    if (clock_parse_span(text, &span, err)) {
        *out = (struct typed_time){.at = now - span};
        return true;
    }
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        char whole[2 * TEXT_BYTES];
        snprintf(whole, sizeof whole, "%.*s%s", STR_ARG(without_zone(text)), ways[i].rest);
        if (clock_parse(str_from(whole), &out->at, err)) {
            out->length_ms = str_has(text, '.') ? 1 : ways[i].length_ms;
            return true;
        }
    }
    return false;
}

bool typed_time_parse(struct str text, int64_t now, struct typed_time *out, struct error *err)
{
    char lower[TEXT_BYTES];
    const bool fits = text.len <= sizeof lower && !str_has(text, '\0');
    for (size_t i = 0; fits && i < text.len; i++)
        lower[i] = (char)tolower((unsigned char)text.ptr[i]);
    return (fits && parse_lower_case((struct str){lower, text.len}, now, out, err)) ||
           fail(err, ERR_INVALID,
                "takes a span such as 2h, a day such as 2026-01-31, or a time such as "
                "2026-01-31 09:00 or 2026-01-31T09:00:00Z");
}
