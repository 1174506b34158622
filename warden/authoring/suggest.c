#include "warden/authoring/suggest.h"

#include "common/text.h"
#include "warden/authoring/proposal.h"
#include "warden/authoring/simulation.h"
#include "warden/authoring/yaml_write.h"

#include <inttypes.h>

#define SUGGEST_ARENA_BYTES (2048 * MIB)

/* What a proposal did to the past. */
struct effect {
    int64_t spared;     /* prompts that people approved */
    int64_t unanswered; /* other asks that it allows */
};

struct suggester {
    struct arena arena;
    const struct rules *rules;
    struct request_log *log;
    int64_t least;
    struct rule_stats stats;
    /* For each tool. One that has too few approvals has a zeroed `use`, and an obstacle. */
    struct proposal *proposals;
    struct effect *effects;
    size_t count;
};

struct check {
    struct suggester *s;
    struct simulation before, after;
    struct rules *changed;
    bool is_sound;
};

static void suggester_end(struct suggester *s)
{
    arena_release(&s->arena);
}

static void check_end(struct check *check)
{
    simulation_end(&check->before);
    simulation_end(&check->after);
    rules_free(check->changed);
}

static bool stands(const struct suggester *s, size_t index)
{
    return index < s->count && s->proposals[index].obstacle.len == 0;
}

/* The one that spares the most, or s->count. */
static size_t best_standing(const struct suggester *s)
{
    size_t best = s->count;
    for (size_t i = 0; i < s->count; i++)
        if (stands(s, i) && (best == s->count || s->effects[i].spared > s->effects[best].spared))
            best = i;
    return best;
}

static bool propose(struct suggester *s, size_t index, struct error *err)
{
    const struct tool_stats *use = &s->stats.tools[index];
    struct proposal *proposal = &s->proposals[index];
    if (use->approved < s->least) {
        proposal->obstacle = STR("too few were approved");
        return true;
    }
    CLEANUP(rules_freep) struct rules *changed = NULL;
    if (!proposal_make(&s->arena, s->rules, use, s->least, proposal, err))
        return false;
    if (!stands(s, index) || proposal_apply(&s->arena, s->rules, proposal, 1, &changed, err))
        return true;
    return err->kind == ERR_INVALID && arena_printf(&s->arena, &proposal->obstacle, err,
                                                    "the change would not load: %s", err->text);
}

/* Through a limit or a mark, a change can reach the requests of a tool that it does not name. Which
 * change that was is not known, so they are given up one by one. */
static bool withdraw(struct check *check, size_t index, const char *what,
                     const struct past_request *past, struct error *err)
{
    struct suggester *s = check->s;
    if (!stands(s, index) && !check->is_sound)
        return true;
    check->is_sound = false;
    struct proposal *proposal = &s->proposals[stands(s, index) ? index : best_standing(s)];
    return arena_printf(&s->arena, &proposal->obstacle, err, "the change would %s %.*s", what,
                        STR_ARG(past->id));
}

static bool compare(const struct past_request *past, struct arena *arena, void *context,
                    struct error *err)
{
    struct check *check = context;
    struct decision before, after;
    if (!simulation_next(&check->before, past, (struct evidence){0}, arena, &before, err) ||
        !simulation_next(&check->after, past, (struct evidence){0}, arena, &after, err))
        return false;
    const int loosening = simulation_loosening(before.verdict, after.verdict);
    const size_t index = rule_stats_tool_index(check->s->rules, past);
    if (loosening < 0)
        return withdraw(check, index, "be stricter with", past, err);
    if (loosening == 0)
        return true;
    if (before.verdict != VERDICT_ASK || request_log_was_refused(past))
        return withdraw(check, index, "let through the refused", past, err);
    check->s->effects[index].spared += past->was_approved;
    check->s->effects[index].unanswered += !past->was_approved;
    return true;
}

static bool try_all(struct suggester *s, bool *is_sound, struct error *err)
{
    CLEANUP(check_end) struct check check = {s, .before.rules = s->rules, .is_sound = true};
    if (!proposal_apply(&s->arena, s->rules, s->proposals, s->count, &check.changed, err))
        return fail_context(err, "the suggestions do not load together");
    check.after.rules = check.changed;
    for (size_t i = 0; i < s->count; i++)
        s->effects[i] = (struct effect){0};
    if (!request_log_each(s->log, "checking", compare, &check, err))
        return false;
    *is_sound = check.is_sound;
    for (size_t i = 0; check.is_sound && i < s->count; i++) {
        if (stands(s, i) && s->effects[i].spared < s->least) {
            s->proposals[i].obstacle = STR("the change would spare too few");
            *is_sound = false;
        }
    }
    return true;
}

static void write_suggestion(struct buf *out, const struct proposal *proposal, struct effect effect)
{
    const struct tool_stats *use = proposal->use;
    buf_add_text(out, "---\ntool: ");
    yaml_add_text(out, use->tool->name);
    buf_printf(out,
               "\nspares: %" PRId64 "  # of %" PRId64 " asks; people approved %" PRId64
               " and rejected %" PRId64 "\n",
               effect.spared, use->asked, use->approved, use->rejected);
    if (effect.unanswered > 0)
        buf_printf(out, "also_allows: %" PRId64 "  # asks that no person answered\n",
                   effect.unanswered);
    if (proposal->open.count > 0) {
        buf_add_text(out, "left_open: ");
        yaml_add_texts(out, proposal->open);
        buf_add_text(out, "  # ANY value of these is allowed\n");
    }
    buf_add_text(out, "take_out_of:\n");
    for (size_t i = 0; i < proposal->asking_count; i++) {
        const struct node *node = proposal->asking[i]->node;
        buf_add_text(out, "  - ");
        yaml_add_text(out, proposal->asking[i]->id);
        buf_add_text(out, "  # ");
        text_add_visible(out, str_from(node->file), TEXT_ONE_LINE);
        buf_printf(out, ":%zu%s\n", node->line,
                   node_get(node, "examples") ? "; keep those of its examples that still hold"
                                              : "");
    }
    buf_add_text(out, "rules:\n");
    buf_add(out, proposal->rules);
}

static void write_rest(struct buf *out, const struct suggester *s)
{
    const char *heading = "no_suggestion:\n";
    for (size_t i = 0; i < s->count; i++) {
        if (!s->proposals[i].use || stands(s, i))
            continue;
        buf_printf(out, "%s  ", heading);
        yaml_add_text(out, s->proposals[i].use->tool->name);
        buf_add_text(out, ": ");
        yaml_add_text(out, s->proposals[i].obstacle);
        buf_add_byte(out, '\n');
        heading = "";
    }
    buf_add_text(out, "never_fired: ");
    yaml_add_texts(out, s->stats.never_fired);
    buf_add_byte(out, '\n');
}

static void write_all(struct buf *out, struct suggester *s)
{
    int64_t spared = 0;
    for (size_t i = 0; i < s->count; i++)
        spared += stands(s, i) ? s->effects[i].spared : 0;
    buf_printf(out, "requests: %" PRId64 "\nasks: %" PRId64 "\nspared: %" PRId64 "\n",
               s->log->count, s->stats.asked, spared);
    write_rest(out, s);
    if (spared > 0)
        buf_add_text(
            out, "# Each suggestion below can be taken alone. Take its tool out of the rules\n"
                 "# under take_out_of, delete a rule that has no other, and add the new rules.\n");
    for (size_t i; (i = best_standing(s)) < s->count;) {
        write_suggestion(out, &s->proposals[i], s->effects[i]);
        s->proposals[i].obstacle = STR("it is written");
    }
}

bool suggest_write(struct buf *out, const struct rules *rules, struct request_log *log,
                   int64_t least, struct error *err)
{
    CLEANUP(suggester_end)
    struct suggester s = {arena_with_limit(SUGGEST_ARENA_BYTES), rules, log, least,
                          .count = rules_tool_count(rules)};
    log->wants_sources = true;
    s.proposals = ARENA_NEW(&s.arena, struct proposal, s.count, err);
    s.effects = ARENA_NEW(&s.arena, struct effect, s.count, err);
    if (!s.proposals || !s.effects || !rule_stats_take(&s.arena, rules, log, &s.stats, err))
        return false;
    for (size_t i = 0; i < s.count; i++)
        if (!propose(&s, i, err))
            return false;
    /* Each round that is not sound gives up one proposal at least. */
    for (bool is_sound = false; !is_sound && best_standing(&s) < s.count;)
        if (!try_all(&s, &is_sound, err))
            return false;
    write_all(out, &s);
    return true;
}
