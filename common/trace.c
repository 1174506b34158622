#include "common/trace.h"

#include <stdio.h>

/* version-trace-parent-flags */
enum { TRACE_AT = 3, PARENT_AT = 36, FLAGS_AT = 53, END = 55 };

static bool is_hex(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!str_has(STR("0123456789abcdef"), text.ptr[i]))
            return false;
    return true;
}

static bool is_id(struct str text)
{
    return is_hex(text) && str_count(text, STR("0")) < text.len;
}

struct str traceparent_trace_id(struct str traceparent)
{
    return str_slice(traceparent, TRACE_AT, PARENT_AT - 1);
}

static bool has_lowest_bit(char digit)
{
    return str_has(STR("13579bdf"), digit);
}

bool traceparent_is_sampled(struct str traceparent)
{
    return traceparent.len == END && has_lowest_bit(traceparent.ptr[END - 1]);
}

struct traceparent traceparent_read(struct str text)
{
    struct traceparent out = {0};
    if (text.len < END || (text = str_trim(text)).len < END)
        return out;
    const struct str version = str_slice(text, 0, TRACE_AT - 1);
    const struct str flags = str_slice(text, FLAGS_AT, END);
    const bool is_later = !str_is(version, "00"); /* which may have more fields */
    if (!is_hex(version) || str_is(version, "ff") || !is_hex(flags) ||
        text.ptr[TRACE_AT - 1] != '-' || text.ptr[PARENT_AT - 1] != '-' ||
        text.ptr[FLAGS_AT - 1] != '-' || (text.len > END && (!is_later || text.ptr[END] != '-')) ||
        !is_id(traceparent_trace_id(text)) || !is_id(str_slice(text, PARENT_AT, FLAGS_AT - 1)))
        return out;
    /* Of a later version's flags, we know only the one that says whether it is sampled. */
    const char *known = has_lowest_bit(flags.ptr[1]) ? "01" : "00";
    snprintf(out.text, sizeof out.text, "00-%.50s%.2s", text.ptr + TRACE_AT,
             is_later ? known : flags.ptr);
    return out;
}
