/* prefix_filter - tell, without reading them, which of a tool's rules a request is sure to miss.
 *
 * Many rules for one tool mostly differ in what one string `is` or `matches`. What each wants that
 * string to start with is kept side by side, so a large set costs few misses of the cache. A rule
 * is passed over only if evaluating it would give false: no match, and no error.
 *
 * Memory:  a prefix filter lives in the arena. The zeroed one passes over nothing.
 * Threads: it never changes once made.
 */
#pragma once
#include "warden/policy/value.h"

struct rule;

struct prefix_filter {
    const struct parameter *parameter;
    struct prefix_filter_start {
        char text[15];
        unsigned char len;
    } * starts; /* one for each rule */
};

MUST_CHECK bool prefix_filter_make(struct arena *arena, const struct rule *rules, size_t count,
                                   struct prefix_filter *out, struct error *err);
/* What to hold against the starts, or NULL if nothing may be passed over. */
const struct str *prefix_filter_subject(const struct prefix_filter *filter,
                                        const struct value *parameters);

static inline bool prefix_filter_passes_over(const struct prefix_filter *filter, size_t rule,
                                             const struct str *subject)
{
    return subject &&
           !str_starts(*subject, (struct str){filter->starts[rule].text, filter->starts[rule].len});
}
