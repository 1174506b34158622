/* effect - what a write has done, as a digest to hold it to and as a change set to show.
 *
 * The digest is over all old rows, whole, and all new ones but for their *varying* columns: those
 * that got other values when the statement was run twice on the same data, as a serial or now()
 * does. The findings are that digest and then those columns, so that a later run leaves out the
 * same ones.
 *
 * Memory:  everything lives in the arena of `touched`.
 * Errors:  as in connection.h. All but effect_compare() need the writer's transaction to be open.
 */
#pragma once
#include "executor/database/masks.h"
#include "executor/database/touched.h"
#include "executor/filter/filter.h"

/* For telling two runs apart. */
struct effect_sums {
    const PGresult **of_tables; /* NULL for one with no new rows */
    bool has_new_rows;
    bool may_tick; /* a value may be of the clock, in whole seconds */
};

MUST_CHECK bool effect_sum(const struct touched *touched, struct effect_sums *out,
                           struct error *err);
/* Gives the varying columns, as in the findings. */
MUST_CHECK bool effect_compare(const struct touched *first, struct effect_sums first_sums,
                               const struct touched *second, struct effect_sums second_sums,
                               struct str *varying, struct error *err);
/* Of the old rows and the counts alone. */
MUST_CHECK bool effect_digest_old(const struct touched *touched, struct digest *out,
                                  struct error *err);
MUST_CHECK bool effect_findings(const struct touched *touched, struct digest old,
                                struct str varying, struct str *out, struct error *err);
struct str effect_varying(struct str findings);

/* Writes a change set (docs/sql.md). */
MUST_CHECK bool effect_put(const struct touched *touched, struct str findings,
                           const struct masks *masks, struct filter *filter, struct buf *out,
                           struct error *err);
/* Writes a list of the tables with their counts, and no rows. */
void effect_put_counts(const struct touched *touched, struct filter *filter, const char *key,
                       struct buf *out);
