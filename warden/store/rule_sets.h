/* rule_sets - every rule set that a warden has put in force, under the digest that decisions name.
 *
 * Trust:   whoever could write the database may have changed a text; source_digest() shows it.
 */
#pragma once
#include "warden/policy/set/source.h"
#include "warden/store/store.h"

struct rule_set {
    struct str digest;
    struct str first_file;
    int64_t file_count;
    int64_t first_loaded_at, last_loaded_at;
};

/* Adds the set, or notes that it was loaded again. */
MUST_CHECK bool rule_sets_put(struct txn *txn, struct str digest, const struct sources *sources,
                              struct error *err);
/* Those whose digest starts with `prefix`, the last loaded first. */
MUST_CHECK bool rule_sets_list(struct txn *txn, struct str prefix, struct rule_set **out,
                               size_t *count, struct error *err);
/* The names and the texts of a set's sources. */
MUST_CHECK bool rule_sets_read(struct txn *txn, struct str digest, struct sources *out,
                               struct error *err);
