/* The inside of a rule set, for rules_load.c and set/pair.c, which fill it in, and for rules.c. */
#pragma once
#include "warden/policy/names.h"
#include "warden/policy/rules.h"
#include "warden/policy/stateful/config.h"

struct rules {
    struct arena arena;
    struct sources sources;
    struct digest digest;
    const struct node *root;
    struct agent *agents; /* sorted by name, as many as agent_names */
    struct tool *tools;   /* the same */
    struct tool_slot *slots;
    size_t slot_count;                                   /* a power of two */
    struct names agent_names, tool_names, pools, groups; /* in the order of the files */
    struct secret_list *secrets;
    struct stateful_config stateful;
    const struct mcp_servers *servers;

    const struct rules *changed; /* these two are of a pair alone: see set/pair.h */
    struct str notice;
};

_Static_assert(offsetof(struct agent, name) == 0 && offsetof(struct tool, name) == 0 &&
                   offsetof(struct rule, id) == 0,
               "names_sort() wants the name first");

MUST_CHECK bool rules_index_tools(struct rules *rules,
                                  struct error *err);                     /* once they are sorted */
struct tool *rules_find_tool(const struct rules *rules, struct str name); /* or NULL */

/* agent.c. `map` is a value of `agents`, and its key is the name. The tools are loaded. */
MUST_CHECK bool agent_load(struct arena *arena, const struct rules *rules, const struct node *map,
                           struct agent *out, struct error *err);
