/* stricter - one decision from those of a pair's two sets (set/pair.h), as strict as both.
 *
 * A refusal beats an ask, and an ask an allow. Of two asks the terms of both hold. What either set
 * counts, marks or alerts is counted, marked and alerted. If the sets would run different things,
 * neither can be called the stricter, and the request is denied.
 */
#pragma once
#include "warden/policy/policy.h"

/* Both are for the same request and evidence. The result points into them and the arena. */
struct decision stricter_of(const struct decision *old, const struct decision *changed,
                            struct arena *arena);
