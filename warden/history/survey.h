/* survey - one reading of the past by the present rules: what they ask people about, what people
 * said, and which rules fire.
 *
 * Memory:  everything lives in the arena. It grows with the rejections, and else has a cap.
 */
#pragma once
#include "warden/history/hull.h"
#include "warden/history/past.h"
#include "warden/policy/rules.h"

enum { SURVEY_SAMPLES_MAX = 2000 }; /* for each tool: of approvals, and of what no rule covers */

struct survey_prompt {
    struct str agent;
    const struct rule **rules; /* that ask */
    size_t rule_count;
};

struct survey_tool {
    const struct tool *tool;
    int64_t asked, approved, rejected;
    /* Approved, and asked about only for their parameters: not for the hour, a limit or a mark. */
    struct samples samples;
    struct survey_prompt *prompts; /* one for each of those */
    struct samples barred;         /* rejected or denied, and no deny rule is sure to stop them */
    size_t uncovered_count;
    bool runs_code;
};

struct survey {
    struct survey_tool *tools; /* as rules_tool_at() has them */
    int64_t asked;
    struct str_list never_fired; /* ids, in the order of the files */
};

MUST_CHECK bool survey_take(struct arena *arena, const struct rules *rules, struct past *past,
                            struct survey *out, struct error *err);
/* The index of the tool that a request names, or rules_tool_count(). */
size_t survey_tool_index(const struct rules *rules, const struct past_request *past);
