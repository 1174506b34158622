/* changes - the trial that lists a session's staged changes, or the rows that a write would change,
 * for the rules and for people.
 *
 * A row's `changes` is the id of the side job that has listed them, and its own job is bound to
 * that one's findings (binding.h). All rows here are stored and locked.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/request/trial.h"

/* It ends the request if there is nothing to judge: see change_set_settle(). */
extern const struct trial_kind trial_changes;

/* `list` is a decision's `changes_trial`. */
MUST_CHECK bool changes_begin(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct action *list,
                              struct error *err);

/* All that the row's trials have found, but for the files that approvers have left out. */
MUST_CHECK bool changes_evidence(struct txn *txn, const struct request_row *row,
                                 struct evidence *out, struct error *err);
/* Leaves more files out, until the approvals become void. ERR_INVALID, with a sentence for the
 * person, leaves the row as it was. */
MUST_CHECK bool changes_omit(struct txn *txn, struct request_row *row, struct str_list paths,
                             struct error *err);
