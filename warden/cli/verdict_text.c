#include "warden/cli/verdict_text.h"

#include "common/clock.h"
#include "common/text.h"
#include "warden/policy/explain/explain.h"

#include <inttypes.h>

static void add_detail(struct buf *out, const char *label, struct str text)
{
    buf_printf(out, "%8s%s", "", label);
    text_add_visible(out, text, TEXT_ONE_LINE);
    buf_add_byte(out, '\n');
}

static void add_need(struct buf *out, const struct approval_need *need)
{
    buf_printf(out, "%8sapproval: %" PRId64 " of %s%.*s within %s%s", "", need->count,
               need->group.len > 0 ? "the group " : "any group", STR_ARG(need->group),
               clock_format_span(need->wait_ms).text, need->web_only ? ", on the web page" : "");
    if (need->signed_in_within_ms)
        buf_printf(out, ", at most %s after signing in",
                   clock_format_span(need->signed_in_within_ms).text);
    buf_printf(out, " (%.*s)\n", STR_ARG(need->rule));
}

static void add_watch(struct buf *out, const struct watch_report *watch)
{
    buf_printf(out, "%8swatch: with ", "");
    for (size_t i = 0; i < watch->rules.count; i++)
        buf_printf(out, "%s%.*s", i > 0 ? ", " : "", STR_ARG(watch->rules.items[i]));
    buf_printf(out, " enforced it would be %s",
               watch->is_known ? verdict_name(watch->verdict)
                               : "up to a check of the code, or the staged changes");
    if (watch->rule.len > 0)
        buf_printf(out, " (rule %.*s)", STR_ARG(watch->rule));
    buf_add_byte(out, '\n');
}

const char *verdict_text_word(const struct decision *decision)
{
    return decision->changes_trial ? "depends" : verdict_name(decision->verdict);
}

void verdict_text_add(struct buf *out, struct str tool, const struct decision *decision,
                      const struct trace *trace)
{
    enum { TOOL_SHOWN_BYTES = 128 };
    buf_printf(out, "%-8s", verdict_text_word(decision));
    text_add_visible(out, tool.len > 0 ? text_prefix(tool, TOOL_SHOWN_BYTES) : STR("-"),
                     TEXT_ONE_LINE);
    if (decision->rule.len > 0)
        buf_printf(out, " (rule %.*s)", STR_ARG(decision->rule));
    buf_add_byte(out, '\n');
    add_detail(out, "", decision->reason);
    for (size_t i = 0; i < decision->need_count; i++)
        add_need(out, &decision->needs[i]);
    for (size_t i = 0; i < decision->alerts.count; i++)
        add_detail(out, "alert: ", decision->alerts.items[i]);
    for (size_t i = 0; i < decision->repairs.count; i++)
        add_detail(out, "repaired: ", decision->repairs.items[i]);
    if (decision->watch.rules.count > 0)
        add_watch(out, &decision->watch);
    if (trace)
        explain_add_text(out, decision, trace);
}
