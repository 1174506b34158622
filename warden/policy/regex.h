/* regex - a regular expression of the rule file, with the checks that YAML's quoting calls for. */
#pragma once
#include "common/node.h"
#include "common/pattern.h"

/* `source` is the node's text, with whatever may stand in it filled in. Errors have its place. */
MUST_CHECK bool regex_load(struct arena *arena, const struct node *node, struct str source,
                           enum pattern_mode mode, const struct pattern **out, struct error *err);
