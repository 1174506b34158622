/* implies - whether one rule matches wherever another does.
 *
 * The answer is sound and not complete: true is a proof, and false means only that none was found.
 */
#pragma once
#include "warden/policy/rule.h"

/* Both are rules of one tool, and `wide` is as strict as `narrow` or stricter. */
bool implies_rule(const struct rule *narrow, const struct rule *wide);
/* Whether the rule matches every request of the agent. */
bool implies_always(const struct rule *rule, struct str agent);
