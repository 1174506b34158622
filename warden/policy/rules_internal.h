/* The inside of a rule set, for rules_load.c and set/pair.c, which fill it in, and for rules.c. */
#pragma once
#include "warden/policy/names.h"
#include "warden/policy/rules.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/tool_index.h"

struct rules {
    struct arena arena;
    struct sources sources;
    struct digest digest;
    const struct node *root;
    struct agent *agents; /* sorted by name, as many as agent_names */
    struct tool *tools;   /* the same */
    struct tool_index tool_index;
    struct names agent_names, tool_names, pools, groups; /* in the order of the files */
    struct secret_list *secrets;
    struct stateful_config stateful;
    const struct mcp_servers *servers;

    const struct rules *changed; /* these two are of a pair alone: see set/pair.h */
    struct str notification;
};

_Static_assert(offsetof(struct agent, name) == 0 && offsetof(struct tool, name) == 0 &&
                   offsetof(struct rule, id) == 0,
               "names_sort() wants the name first");
