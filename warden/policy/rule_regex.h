/* rule_regex - a regular expression of the rule file, with the checks that YAML's quoting calls
 * for. */
#pragma once
#include "common/regex.h"
#include "common/yaml_node.h"

/* `source` is the node's text, with whatever may stand in it filled in. Errors have its place. */
MUST_CHECK bool rule_regex_load(struct arena *arena, const struct node *node, struct str source,
                                enum regex_mode mode, const struct regex **out, struct error *err);
