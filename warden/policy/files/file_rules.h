/* file_rules - a rule's `files`: the files that a command names, held against the rules of the
 * tools that read and write files.
 *
 * Errors:  while loading, ERR_INVALID with the place in the file. While judging, "cannot be
 *          evaluated".
 * Threads: nothing changes once loaded.
 */
#pragma once
#include "warden/policy/match.h"

struct rules;

/* A deny or ask rule of one of those tools, and its reason with the first path that matched. */
struct file_hit {
    const struct rule *rule;
    struct str reason;
};

struct file_hits {
    struct file_hit *items;
    size_t count;
};

/* Sets rule->files if the rule has the key. The tools are all loaded. */
MUST_CHECK bool file_rules_load(struct rules *rules, const struct tool *tool, struct rule *rule,
                                struct error *err);
/* Sets match->files_allowed. `traits` are those of the request: see rule_traits(). */
MUST_CHECK bool file_rules_judge(const struct file_rules *files, struct match *match,
                                 unsigned traits, int64_t now_ms, struct file_hits *hits,
                                 struct error *err);
