/* pair - the set in force together with a changed one whose files may be incomplete.
 *
 * A pair stands in for a rule set. It has the old set's tools, texts and digest, and the old set's
 * agents with only those keys and tools that both sets give them. policy_decide() asks both sets,
 * and gives the stricter verdict: see stricter.h.
 *
 * Memory:  a pair borrows the old set and owns the changed one. rules_free() frees it.
 */
#pragma once
#include "warden/policy/policy.h"

/* `old` is no pair. `notice` tells people of this state. Takes *changed over, even if it fails. */
MUST_CHECK bool pair_new(const struct rules *old, struct rules **changed, struct str notification,
                         struct rules **out, struct error *err);

/* NULL and empty if the rules are no pair. */
const struct rules *pair_changed(const struct rules *rules);
struct str pair_notification(const struct rules *rules);
