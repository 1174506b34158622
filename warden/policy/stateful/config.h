/* config - the keys of stateful rules, as loaded. docs/stateful-rules.md has them.
 *
 * The order of loading is stateful_config_open(), the tools, the agents, the rules,
 * stateful_config_close().
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 * Threads: nothing changes after stateful_config_close().
 */
#pragma once
#include "warden/policy/rules.h"
#include "warden/policy/stateful/limit.h"
#include "warden/policy/stateful/marks.h"
#include "warden/policy/stateful/sequence.h"

/* What concerns the set as a whole. */
struct stateful_config {
    struct arena *arena;
    const struct rules *rules;
    bool is_used;
    struct str_list marks; /* all that some tool or rule sets */
    struct mark_life *lives;
    size_t life_count;
    struct sequence *sequences; /* of all rules, so that the tools which they await can be known */
    size_t sequence_count;
    unsigned sources;           /* the SOURCE_ bits of all rules */
    struct names source_names;  /* that `from` may name */
    struct names trusted_tools; /* those with `trusted`; none if no rule looks at them */
};

struct rule_state_terms {
    struct str_list marks;
    struct mark_test marked;
    const struct sequence *sequence; /* may be NULL */
    const struct limit *limit;       /* may be NULL */
};

MUST_CHECK bool stateful_config_open(struct arena *arena, const struct rules *rules,
                                     const struct node *root, struct stateful_config *out,
                                     struct error *err);
MUST_CHECK bool stateful_config_add_tool(struct stateful_config *config, const struct node *map,
                                         struct tool *tool, struct error *err);
void stateful_config_add_agent(struct stateful_config *config, const struct node *map);
/* Leaves rule->state NULL if the rule has none of RULE_STATE_TERMS_KEYS. */
MUST_CHECK bool stateful_config_add_rule(struct stateful_config *config, const struct node *map,
                                         const struct tool *tool, struct rule *rule,
                                         struct error *err);
/* Refuses what could never have an effect. */
MUST_CHECK bool stateful_config_close(struct stateful_config *config, const struct node *root,
                                      struct error *err);

/* The names of those that have not ended, sorted. */
MUST_CHECK bool stateful_config_live_marks(const struct stateful_config *config,
                                           const struct state_facts *facts, int64_t now_ms,
                                           struct arena *arena, struct str_list *out,
                                           struct error *err);
