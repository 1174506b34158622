/* describe_rows - the rows that a write would change (docs/sql.md), in the form in which people
 * read them. The page, Slack and the terminal only lay this out.
 *
 * Trust:   names and values are hostile, and are not escaped. Counts are in our words alone.
 * Memory:  a description points into the arena and the change set.
 */
#pragma once
#include "common/json.h"

#define ROWS_HAVE_CHANGED \
    "The data has changed since people were first asked, so earlier approvals no longer count."
#define ROWS_WERE_TRIED                                                                         \
    "The statement was tried and rolled back, with its cascades and triggers. It commits only " \
    "if it changes these same rows."

enum { ROWS_IN_SAMPLE = 10 };

struct row_description {
    const struct json *cells;
    const struct json *other; /* the row with the same key on the other side, or NULL */
};

struct rows_description {
    struct row_description *items;
    size_t count;
    int64_t unlisted; /* beyond these */
};

struct table_description {
    struct str name;
    struct str counts; /* "2 deleted, 1 updated" */
    const struct json *columns;
    struct str varying; /* a sentence on the columns whose new values are not bound; or empty */
    bool loses_rows;
    struct rows_description before, after;
};

/* "3 rows in 2 tables: 2 deleted, 1 updated". It names no table. */
MUST_CHECK bool describe_rows_briefly(struct arena *arena, const struct json *changes,
                                      struct str *out, struct error *err);
/* `table` is an item of the change set's `tables`. */
MUST_CHECK bool describe_table(struct arena *arena, const struct json *table,
                               struct table_description *out, struct error *err);
bool describe_same_cell(const struct json *a, const struct json *b);
