#include "warden/policy/explain/trace.h"

#include "common/clock.h"
#include "common/text.h"
#include "warden/policy/sources/sources.h"
#include "warden/policy/stateful/config.h"

#include <inttypes.h>

#define NOTE_BYTES (64 * KIB)

enum { SHOWN_BYTES = 160 };

void trace_restart(struct trace *trace)
{
    *trace = (struct trace){.arena = trace->arena, .is_detailed = trace->is_detailed};
}

/* Ends the note that `text` holds, and empties it for the next. */
static void add_note(struct trace *trace, struct trace_rule *entry, const struct node *place,
                     struct buf *text)
{
    struct error err;
    struct trace_note note = {.place = place->key ? place->key : place};
    if (arena_copy_buf(trace->arena, text, &note.text, &err) &&
        ARENA_PUSH(trace->arena, entry->notes, entry->note_count, &err))
        entry->notes[entry->note_count - 1] = note;
    else
        trace->is_cut = true;
    buf_clear(text);
}

static void add_clipped(struct buf *out, const struct buf *whole)
{
    const struct str text = {whole->ptr, whole->len}, start = text_prefix(text, SHOWN_BYTES);
    buf_add(out, start);
    buf_add_text(out, start.len < text.len || whole->state != BUF_OK ? "..." : "");
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static void add_flow(struct buf *out, const struct node *node)
{
    if (node->key)
        buf_printf(out, "%s: ", node->key->text.ptr);
    if (node->kind == NODE_SCALAR) {
        buf_printf(out, node->quoted ? "'%s'" : "%s", node->text.ptr);
        return;
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '{' : '[');
    NODE_EACH (item, node) {
        add_flow(out, item);
        buf_add_text(out, item->next ? ", " : "");
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '}' : ']');
}

/* A key with its value, as the rule has it. */
static void add_written(struct buf *out, const struct node *node)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(NOTE_BYTES);
    add_flow(&whole, node);
    add_clipped(out, &whole);
}

static void add_miss(struct buf *out, const struct miss *miss, size_t part)
{
    const struct value *value = miss->value;
    value_add_name(out, value);
    buf_add_text(out, value->declared->is_root ? "all_parameters is " : " is ");
    if (!value->present) {
        buf_add_text(out, "absent");
    } else if (!match_describe_part(out, value, part)) {
        CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
        value_put(&json, NULL, value);
        add_clipped(out, &json);
    }
    buf_add_text(out, ", which fails ");
    add_written(out, miss->node);
}

/* How far a case is from matching. Another program counts double, so that it is never near. */
static size_t distance(const struct match_finding *finding)
{
    size_t far = (size_t)(finding->exception != NULL) + (finding->changes != NULL);
    for (size_t i = 0; i < finding->miss_count; i++)
        far += finding->misses[i].miss.is_far ? 2 : 1;
    return far;
}

static void note_gap(struct trace *trace, struct trace_rule *entry, const struct match *match,
                     size_t number, struct str gap)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
    buf_add_text(&text, "it does not cover the request");
    if (match->case_count > 1)
        buf_printf(&text, "'s part %zu", number + 1);
    buf_printf(&text, ", since it does not name %.*s", STR_ARG(gap));
    add_note(trace, entry, entry->rule->node, &text);
}

/* Notes what keeps the nearest case from matching, and returns its distance. Of cases that are
 * as near, one that nothing has covered so far is more likely the one that the author asks about.
 */
static size_t note_conditions(struct trace *trace, struct trace_rule *entry,
                              const struct match *match)
{
    struct match_finding nearest = {0};
    size_t least = SIZE_MAX, chosen = 0;
    for (size_t i = 0; i < match->case_count && i < TRACE_PARTS_MAX; i++) {
        struct match_finding finding;
        struct error err;
        if (!match_examine(match, entry->rule, i, trace->arena, &finding, &err))
            continue; /* the evaluator stopped before it got to this */
        const size_t far = distance(&finding);
        if (far == 0 && entry->outcome == TRACE_MATCHED)
            entry->parts |= (uint64_t)1 << i;
        if (far == 0 && entry->outcome == TRACE_MATCHED && finding.gap.len > 0)
            note_gap(trace, entry, match, i, finding.gap);
        if (far < least || (far == least && match->covered[chosen] && !match->covered[i])) {
            nearest = finding;
            least = far;
            chosen = i;
        }
    }
    if (entry->outcome != TRACE_MISSED)
        return 0;
    CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
    for (size_t i = 0; i < nearest.miss_count; i++) {
        add_miss(&text, &nearest.misses[i].miss, nearest.misses[i].part);
        add_note(trace, entry, nearest.misses[i].miss.node, &text);
    }
    if (nearest.changes) {
        buf_add_text(&text, "the change set fails ");
        add_written(&text, nearest.changes);
        add_note(trace, entry, nearest.changes, &text);
    }
    if (nearest.exception) {
        const struct node *unless = nearest.exception->node;
        buf_add_text(&text, "it is switched off by ");
        add_written(&text, unless);
        add_note(trace, entry, unless, &text);
    }
    return least == SIZE_MAX ? 2 : least;
}

/* Returns how many things were in the way. */
static size_t note_blockers(struct trace *trace, struct trace_rule *entry, const struct tool *tool,
                            const struct scope *scope, int64_t now_ms)
{
    const char *const *keys = rule_blocker_keys;
    const struct str agent = scope->agent;
    CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
    const unsigned blockers =
        rule_blockers(entry->rule, agent, rule_traits(tool, &scope->caller), now_ms);
    for (size_t i = 0; i < ARRAY_LEN(rule_blocker_keys); i++) {
        if (!(blockers & (1U << i)))
            continue;
        if ((1U << i) == BLOCKED_BY_AGENT)
            buf_printf(&text, "the agent is %.*s, which fails ", STR_ARG(agent));
        else if ((1U << i) == BLOCKED_BY_IN_CELL)
            buf_printf(&text, "the agent is %sin a cell, which fails ",
                       scope->caller.in_cell ? "" : "not ");
        else if ((1U << i) == BLOCKED_BY_RUNS_IN_CELL)
            buf_printf(&text, "the work is %sdone in a cell, which fails ",
                       entry->rule->wanted_traits & BLOCKED_BY_RUNS_IN_CELL ? "not " : "");
        else if ((1U << i) == BLOCKED_BY_CALLER_RUNS ||
                 ((1U << i) >= BLOCKED_BY_CONTAINED && scope->caller.runs))
            buf_printf(&text, "%s does the work, which fails ",
                       tool->run || tool->mailbox ? "warden" : "the caller");
        else if ((1U << i) == BLOCKED_BY_CONTAINED)
            buf_printf(&text, "the tool is %scontained, which fails ",
                       tool->is_contained ? "" : "not ");
        else if ((1U << i) == BLOCKED_BY_WRITES_DIRECTLY)
            buf_printf(&text, "the tool has %s mount with write: true, which fails ",
                       tool->writes_directly ? "a" : "no");
        else
            buf_printf(&text, "the time is %s, which fails ", clock_format(now_ms).text);
        add_written(&text, node_get(entry->rule->node, keys[i]));
        add_note(trace, entry, node_get(entry->rule->node, keys[i]), &text);
    }
    return (size_t)__builtin_popcount(blockers);
}

static void add_amount(struct buf *out, int64_t amount)
{
    int64_t fraction = amount % AMOUNT_ONE;
    buf_printf(out, "%" PRId64 "%s", amount / AMOUNT_ONE, fraction ? "." : "");
    for (; fraction > 0; fraction = fraction * 10 % AMOUNT_ONE)
        buf_printf(out, "%" PRId64, fraction * 10 / AMOUNT_ONE);
}

static void add_marks(struct buf *out, struct trace *trace, const struct state_query *query)
{
    struct error err;
    struct str_list marks = {0};
    if (!stateful_config_live_marks(query->tool->stateful, query->facts, query->now_ms,
                                    trace->arena, &marks, &err))
        trace->is_cut = true;
    buf_add_text(out, "the marks are [");
    for (size_t i = 0; i < marks.count; i++)
        buf_printf(out, "%s%.*s", i > 0 ? ", " : "", STR_ARG(marks.items[i]));
    buf_add_byte(out, ']');
}

/* The state is tested only once all else holds. Returns how many things were in the way. */
static size_t note_state(struct trace *trace, struct trace_rule *entry,
                         const struct state_query *query)
{
    if (!query->facts || (!query->miss && query->total < 0))
        return 0;
    const struct node *test = node_get(entry->rule->node, query->miss ? query->miss : "over");
    CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
    if (str_is(test->key->text, "over")) {
        buf_add_text(&text, "with this request the total is ");
        add_amount(&text, query->total);
    } else if (str_is(test->key->text, "marked")) {
        add_marks(&text, trace, query);
    } else {
        buf_printf(&text, "the awaited run has %ssucceeded",
                   entry->rule->state->sequence->is_until ? "" : "not ");
    }
    buf_printf(&text, ", which %s ", query->miss ? "fails" : "meets");
    add_written(&text, test);
    add_note(trace, entry, test, &text);
    return query->miss != NULL;
}

void trace_rule(struct trace *trace, const struct match *match, const struct rule *rule,
                const struct state_query *query, bool matched, const struct error *failure)
{
    struct error err;
    struct trace_rule *entry = ARENA_PUSH(trace->arena, trace->rules, trace->rule_count, &err);
    if (!entry) {
        trace->is_cut = true;
        return;
    }
    entry->rule = rule;
    if (matched)
        entry->outcome = match_is_assumed(match, rule) ? TRACE_UNCHECKED : TRACE_MATCHED;
    if (failure)
        entry->outcome = TRACE_FAILED;
    if (!trace->is_detailed)
        return;
    if (failure) {
        CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
        buf_add_text(&text, failure->text);
        add_note(trace, entry, rule->node, &text);
        return;
    }
    size_t far = note_blockers(trace, entry, query->tool, match->scope, query->now_ms);
    if (far == 0)
        far = note_state(trace, entry, query);
    far += note_conditions(trace, entry, match);
    entry->is_near = far == 1;
}

static void add_sighting(struct buf *out, const struct sighting *seen)
{
    if (!seen->earlier) {
        buf_add_text(out, "the task");
        return;
    }
    if (str_is(seen->source, MARK_UNTRUSTED))
        buf_add_text(out, "the untrusted output of ");
    else if (str_is(seen->source, "approved"))
        buf_printf(out, "\"%.*s\" of the approved ", STR_ARG(seen->field));
    else
        buf_printf(out, "the source %.*s: \"%.*s\" of ", STR_ARG(seen->source),
                   STR_ARG(seen->field));
    buf_printf(out, "%.*s (request %.*s)", STR_ARG(seen->earlier->tool_name),
               STR_ARG(seen->earlier->request_id));
}

void trace_sources(struct trace *trace, struct sources_search *search)
{
    for (size_t i = 0; search && trace->is_detailed && i < search->asked_count; i++) {
        struct error err;
        struct sighting seen = search->asked[i];
        const struct str shown = text_prefix(seen.value.text, SHOWN_BYTES);
        CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
        buf_printf(&text, "%.*s \"%.*s%s\" is ", STR_ARG(seen.value.parameter), STR_ARG(shown),
                   shown.len < seen.value.text.len ? "..." : "");
        if (seen.source.len) {
            buf_add_text(&text, "vouched for by ");
        } else {
            trace->is_cut |= !sources_first_seen(search, &search->asked[i].value, &seen, &err);
            buf_printf(&text, "not vouched for%s", seen.source.len ? "; it stands in " : "");
        }
        if (seen.source.len)
            add_sighting(&text, &seen);
        struct str *added =
            ARENA_PUSH(trace->arena, trace->sources.items, trace->sources.count, &err);
        trace->is_cut |= !added || !arena_copy_buf(trace->arena, &text, added, &err);
    }
}

void trace_parts(struct trace *trace, const struct match *match)
{
    for (size_t i = 0; trace->is_detailed && i < match->case_count; i++) {
        if (i == TRACE_PARTS_MAX) {
            trace->parts_left_out = match->case_count - i;
            return;
        }
        CLEANUP(buf_release) struct buf text = buf_with_limit(NOTE_BYTES);
        match_describe_case(&text, match, i);
        if (text.len == 0)
            return;
        struct error err;
        struct trace_part part = {.is_covered = match->covered[i]};
        if (arena_copy_buf(trace->arena, &text, &part.text, &err) &&
            ARENA_PUSH(trace->arena, trace->parts, trace->part_count, &err))
            trace->parts[trace->part_count - 1] = part;
        else
            trace->is_cut = true;
    }
}
