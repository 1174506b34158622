/* then - a rule's `then`. It also changes how the rule's conditions are read: doubt has to fall to
 * the stricter side. */
#pragma once

enum then { THEN_DENY, THEN_ASK, THEN_ALLOW }; /* the strictest first */
