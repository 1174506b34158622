#include "warden/policy/explain/explain.h"

#include "common/text.h"

enum { PARAMETERS_SHOWN_BYTES = 2000 };

static const char *outcome_name(const struct trace_rule *entry)
{
    static const char *const names[] = {
        [TRACE_MISSED] = "missed",
        [TRACE_MATCHED] = "matched",
        [TRACE_FAILED] = "failed",
        [TRACE_UNCHECKED] = "unchecked",
    };
    return entry->is_near ? "near" : names[entry->outcome];
}

static const char *then_of(const struct rule *rule)
{
    return node_get(rule->node, "then")->text.ptr;
}

static void add_place(struct buf *out, const struct node *node)
{
    text_add_visible(out, str_from(node->file), TEXT_ONE_LINE);
    buf_printf(out, ":%zu:%zu", node->line, node->column);
}

static void add_rule(struct buf *out, const struct trace *trace, const struct trace_rule *entry)
{
    const struct rule *rule = entry->rule;
    buf_printf(out, "%8s%s: %.*s (%s%s, ", "", outcome_name(entry), STR_ARG(rule->id),
               rule->is_watched ? "watched " : "", then_of(rule));
    add_place(out, rule->node);
    buf_add_byte(out, ')');
    const char *separator = " on part ";
    for (size_t i = 0; trace->part_count > 1 && i < trace->part_count; i++) {
        if ((entry->parts >> i) & 1) {
            buf_printf(out, "%s%zu", separator, i + 1);
            separator = ", ";
        }
    }
    buf_add_byte(out, '\n');
    for (size_t i = 0; i < entry->note_count; i++) {
        buf_printf(out, "%12s", "");
        text_add_visible(out, entry->notes[i].text, TEXT_ONE_LINE);
        if (entry->notes[i].place != rule->node)
            buf_printf(out, " (line %zu)", entry->notes[i].place->line);
        buf_add_byte(out, '\n');
    }
}

static void add_parsed(struct buf *out, struct str parameters, const struct trace *trace)
{
    const struct str shown = text_prefix(parameters, PARAMETERS_SHOWN_BYTES);
    if (shown.len > 0)
        buf_printf(out, "%8sparsed: %.*s%s\n", "", STR_ARG(shown),
                   shown.len < parameters.len ? "..." : "");
    for (size_t i = 0; i < trace->part_count; i++) {
        buf_printf(out, "%8spart %zu%s: ", "", i + 1,
                   trace->parts[i].is_covered ? "" : ", not covered");
        text_add_visible(out, trace->parts[i].text, TEXT_ONE_LINE);
        buf_add_byte(out, '\n');
    }
    for (size_t i = 0; i < trace->sources.count; i++) {
        buf_printf(out, "%8sfrom: ", "");
        text_add_visible(out, trace->sources.items[i], TEXT_ONE_LINE);
        buf_add_byte(out, '\n');
    }
    if (trace->parts_left_out > 0)
        buf_printf(out, "%8s%zu more parts were judged\n", "", trace->parts_left_out);
}

void explain_add_text(struct buf *out, const struct decision *decision, const struct trace *trace)
{
    add_parsed(out, decision->action.parameters, trace);
    for (size_t i = 0; i < trace->rule_count; i++)
        if (trace->rules[i].outcome != TRACE_MISSED)
            add_rule(out, trace, &trace->rules[i]);
    for (size_t i = 0; i < trace->rule_count; i++)
        if (trace->rules[i].is_near)
            add_rule(out, trace, &trace->rules[i]);
    size_t others = 0;
    for (size_t i = 0; i < trace->rule_count; i++)
        if (trace->rules[i].outcome == TRACE_MISSED && !trace->rules[i].is_near)
            buf_printf(out, "%s%.*s",
                       others++ ? ", " : "        missed: ", STR_ARG(trace->rules[i].rule->id));
    buf_add_text(out, others ? "\n" : "");
    if (trace->is_cut)
        buf_printf(out, "%8sthe explanation is too long, and was cut\n", "");
}

static void put_place(struct doc out, const struct node *node)
{
    doc_text(out, "file", node->file);
    doc_int(out, "line", (int64_t)node->line);
    doc_int(out, "column", (int64_t)node->column);
}

static void put_rule(struct doc out, const struct trace *trace, const struct trace_rule *entry)
{
    doc_string(out, "id", entry->rule->id);
    doc_text(out, "then", then_of(entry->rule));
    if (entry->rule->is_watched)
        doc_text(out, "mode", "watch");
    doc_text(out, "outcome", outcome_name(entry));
    put_place(out, entry->rule->node);
    const struct doc parts = doc_array(out, "parts");
    const struct doc notes = doc_array(out, "notes");
    for (size_t i = 0; i < trace->part_count; i++)
        if ((entry->parts >> i) & 1)
            doc_int(parts, NULL, (int64_t)i + 1);
    for (size_t i = 0; i < entry->note_count; i++) {
        const struct doc note = doc_object(notes, NULL);
        doc_optional(note, "key", entry->notes[i].place->text);
        doc_string(note, "text", entry->notes[i].text);
        put_place(note, entry->notes[i].place);
    }
}

void explain_put(struct doc parent, const struct decision *decision, const struct trace *trace)
{
    const struct doc root = doc_object(parent, "explain");
    doc_optional(root, "rule_set", decision->rule_set);
    if (decision->action.parameters.len > 0)
        doc_raw(root, "parameters", decision->action.parameters);
    doc_strings(root, "repairs", decision->repairs);
    doc_strings(root, "alerts", decision->alerts);
    if (trace->sources.count > 0)
        doc_strings(root, "from", (struct str_list){trace->sources.items, trace->sources.count});
    const struct doc parts = doc_array(root, "parts");
    const struct doc rules = doc_array(root, "rules");
    for (size_t i = 0; i < trace->part_count; i++) {
        const struct doc part = doc_object(parts, NULL);
        doc_string(part, "text", trace->parts[i].text);
        doc_bool(part, "covered", trace->parts[i].is_covered);
    }
    for (size_t i = 0; i < trace->rule_count; i++)
        put_rule(doc_object(rules, NULL), trace, &trace->rules[i]);
    if (trace->is_cut || trace->parts_left_out > 0)
        doc_bool(root, "cut", true);
}
