/* rule_stats - one reading of the past by the present rules: what they ask people about, what
 * people said, and which rules fire.
 *
 * Memory:  everything lives in the arena. It grows with the rejections, and else has a cap.
 */
#pragma once
#include "warden/authoring/generalize.h"
#include "warden/authoring/request_log.h"
#include "warden/authoring/task_pattern.h"
#include "warden/policy/rules.h"

enum {
    RULE_STATS_SAMPLES_MAX = 2000
}; /* for each tool: of approvals, and of what no rule covers */

struct rule_stats_prompt {
    struct str agent;
    const struct rule **rules; /* that ask */
    size_t rule_count;
};

struct tool_stats {
    const struct tool *tool;
    int64_t asked, approved, rejected;
    /* Approved, and asked about only for their parameters: not for the hour, a limit or a mark. */
    struct samples samples;
    struct rule_stats_prompt *prompts; /* one for each of those */
    struct samples barred; /* rejected or denied, and no deny rule is sure to stop them */
    /* The same three for requests with values from their task. A mark may be why these asked. */
    struct task_patterns named, named_barred;
    struct rule_stats_prompt *named_prompts;
    size_t uncovered_count;
    bool runs_code;
};

struct rule_stats {
    struct tool_stats *tools; /* as rules_tool_at() has them */
    int64_t asked;
    struct str_list never_fired; /* ids, in the order of the files */
};

MUST_CHECK bool rule_stats_take(struct arena *arena, const struct rules *rules,
                                struct request_log *log, struct rule_stats *out, struct error *err);
/* The index of the tool that a request names, or rules_tool_count(). */
size_t rule_stats_tool_index(const struct rules *rules, const struct past_request *past);
