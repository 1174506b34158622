#include "warden/audit/query.h"
#include "common/clock.h"
#include "common/text.h"
#include "warden/model/result.h"

#include <stdio.h>

enum { FIELD_TEXT = FILTER_FACETS, FIELD_SINCE, FIELD_UNTIL };
enum { WORD_BYTES = 1024 };

const char *query_field_name(size_t field)
{
    static const char *const others[] = {"text", "since", "until"};
    return field < FILTER_FACETS ? search_facet_name((enum facet)field)
                                 : others[field - FILTER_FACETS];
}

bool query_read_time(struct str word, int64_t *out, struct error *err)
{
    char midnight[32];
    snprintf(midnight, sizeof midnight, "%.*sT00:00:00Z", STR_ARG(str_slice(word, 0, 11)));
    int64_t span = 0;
    if (clock_parse_span(word, &span, err))
        *out = clock_now() - span;
    else if (!clock_parse(word, out, err) && !clock_parse(str_from(midnight), out, err))
        return fail(err, ERR_INVALID,
                    "takes a span such as 2h, a day such as 2026-01-31, or a time such as "
                    "2026-01-31T09:00:00Z");
    *out = *out > 0 ? *out : 1; /* 0 would mean that there is no bound */
    return true;
}

bool query_read_field(size_t field, struct str word, struct search_filter *filter,
                      struct error *err)
{
    enum status status;
    if (word.len == 0)
        return true;
    if (word.len > WORD_BYTES || str_has(word, '\0') || !text_is_utf8(word))
        return fail(err, ERR_INVALID, "takes at most %d bytes of text", WORD_BYTES);
    if (field == FIELD_SINCE || field == FIELD_UNTIL)
        return query_read_time(word, field == FIELD_SINCE ? &filter->since : &filter->until, err);
    if (field == FACET_STATUS &&
        !(status_from_name(word, &status) && (status_is_final(status) || status == STATUS_PENDING)))
        return fail(err, ERR_INVALID,
                    "takes the status of a result: pending, allowed, succeeded, failed, unknown, "
                    "denied, invalid, rejected, expired or cancelled");
    *(field == FIELD_TEXT ? &filter->text : &filter->facets[field]) = word;
    return true;
}

bool query_read_grouping(struct str word, struct grouping *out, struct error *err)
{
    *out = (struct grouping){0};
    for (unsigned seen = 0; word.len;) {
        struct str name = {0};
        str_cut(word, ',', &name, &word);
        unsigned facet = 0;
        while (facet < FACETS && !str_is(str_trim(name), search_facet_name(facet)))
            facet++;
        if (facet == FACETS || seen >> facet & 1)
            return fail(err, ERR_INVALID,
                        "takes any of agent, session, tool, status, rule, approver, actor, kind, "
                        "day and hour, each once, joined by commas");
        seen |= 1U << facet;
        out->facets[out->count++] = facet;
    }
    return true;
}
