/* listing - a change set in a report: `output.changes`, and the same in words for a model.
 *
 * Trust:   names and contents are hostile, and leave only through the filter.
 */
#pragma once
#include "executor/changes/change_set.h"
#include "executor/report/report.h"

enum { LISTING_MAX_FILES = 10000 };

struct listing_options {
    enum { LISTING_NO_DIFFS, LISTING_DIFFS_IN_JSON, LISTING_DIFFS_IN_TEXT } diffs;
    bool may_summarise; /* what is too much to list, rather than fail */
    const char *verb;   /* for the sum: "Staged", "Applied" */
    struct str salt;
};

/* Gives a reason to be skipped to each change whose name the filter would alter, since nobody could
 * judge it. Call it before change_set_omit(). */
void listing_skip_masked_names(struct change_set *set, struct filter *filter);
/* Sets the report's `changes`, and gives the words in `text`. Both end with the set's arena. */
MUST_CHECK bool listing_make(const struct change_set *set, const struct listing_options *options,
                             struct report *report, struct str *text, struct error *err);
