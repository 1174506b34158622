/* diff - the hunks and the counts of lines for one file.
 *
 * Texts are masked and spelled as for the preview of a file (file_tool/diff_input.h), and compared
 * by the system's diff, which gets nothing else. Where that is not needed or takes too long, one
 * hunk replaces all from the first line that differs to the last: longer, but just as true.
 *
 * Trust:   the texts are hostile. Past the deadline no more is done than to count.
 */
#pragma once
#include "executor/filter/filter.h"

struct diff {
    int64_t plus, minus;
    struct str hunks;
    bool is_binary, is_masked;
    bool is_cut; /* there are hunks, but not here */
};

/* `sides` are the old text and the new. Hunks longer than `room` are cut. */
MUST_CHECK bool diff_make(struct arena *arena, struct filter *filter,
                          const struct str sides[static 2], size_t room, int64_t deadline,
                          struct diff *out, struct error *err);
