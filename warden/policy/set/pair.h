/* pair - the set in force together with a changed one whose files may be incomplete.
 *
 * A pair stands in for a rule set. It has the old set's tools, texts and digest, and the old set's
 * agents with only those keys and tools that both sets give them. policy_decide() asks both sets,
 * and gives the stricter verdict.
 *
 * Memory:  a pair borrows the old set and owns the changed one. rules_free() frees it.
 */
#pragma once
#include "warden/policy/policy.h"

/* `old` is no pair. `notice` tells people of this state. Takes *changed over, even if it fails. */
MUST_CHECK bool pair_new(const struct rules *old, struct rules **changed, struct str notice,
                         struct rules **out, struct error *err);

/* NULL and empty if the rules are no pair. */
const struct rules *pair_changed(const struct rules *rules);
struct str pair_notification(const struct rules *rules);

/* One decision from those of both sets, for the same request and evidence. A refusal beats an ask,
 * and an ask an allow. Of two asks the terms of both hold. What either set counts, marks or alerts
 * is counted, marked and alerted. If the sets would run different things, neither can be called the
 * stricter, and the request is denied. The result points into the two and the arena. */
struct decision pair_stricter(const struct decision *old, const struct decision *changed,
                              struct arena *arena);
