/* rules - the inside of a loaded rule set, for the rest of policy/ and the author's tools.
 *
 * Memory:  all that it gives ends with the rules.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/rule.h"
#include "warden/policy/set/source.h"
#include "warden/policy/tool.h"

size_t rules_tool_count(const struct rules *rules);
const struct tool *rules_tool_at(const struct rules *rules, size_t index);
/* NULL if there is none. */
const struct tool *rules_tool(const struct rules *rules, struct str name);
/* The tool that a node names, or NULL and an error. */
struct tool *rules_require_tool(const struct rules *rules, const struct node *name,
                                struct error *err);
bool agent_has_tool(const struct agent *agent, const struct tool *tool);

const struct stateful_config *rules_stateful_config(const struct rules *rules);

/* All files as one tree, and the texts that it came from. */
const struct node *rules_tree(const struct rules *rules);
const struct sources *rules_sources(const struct rules *rules);
/* As rules_load(), and tells the observer of each file and folder. */
MUST_CHECK bool rules_load_observed(const char *path, const struct source_observer *observer,
                                    struct rules **out, struct error *err);
/* To try rules that are in no file. `tree` is like rules_tree(), and has to outlive them. Their
 * digest means nothing. */
MUST_CHECK bool rules_load_tree(const struct node *tree, struct rules **out, struct error *err);
