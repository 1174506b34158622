/* proposal - the change of rules that would spare the most approved prompts of one tool.
 *
 * Ask beats allow, so an allow rule alone spares nothing. The tool is taken out of each rule that
 * asks, and gets a copy of that rule with an exception, and an allow rule for the exception. Since
 * each proposal touches one tool, any of them can be taken without the others.
 *
 * Memory:  everything lives in the arena, and points into the rules.
 */
#pragma once
#include "warden/authoring/rule_stats.h"

struct proposal {
    const struct tool_stats *use;
    struct str obstacle; /* a clause, if there is no proposal after all */

    const struct rule **asking; /* the rules to take the tool out of */
    size_t asking_count;
    struct str rules;     /* YAML: the list of rules to add */
    struct str_list open; /* parameters that are not bound, or not wholly */
};

/* `least` is the number of prompts that make it worth while. */
MUST_CHECK bool proposal_make(struct arena *arena, const struct rules *rules,
                              const struct tool_stats *use, int64_t least, struct proposal *out,
                              struct error *err);

/* The rules as they would be with those of the proposals that have no obstacle. They are loaded
 * from the very text that is printed. The arena has to outlive them. */
MUST_CHECK bool proposal_apply(struct arena *arena, const struct rules *rules,
                               const struct proposal *proposals, size_t count, struct rules **out,
                               struct error *err);
