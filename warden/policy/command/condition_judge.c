/* Whether a condition holds of a part, and whether its rule covers the part. */
#include "warden/policy/command/command_condition.h"
#include "warden/policy/types/type.h"

static bool words_hold(const struct command_condition *c, const struct part *part)
{
    for (size_t i = 0; i < c->pattern_count; i++) {
        if (word_pattern_matches(&c->patterns[i], part, c->certainty))
            return true;
    }
    return c->pattern_count == 0;
}

static bool has_word_holds(const struct command_condition *c, const struct part *part)
{
    if (c->has_word.count == 0)
        return true;
    if (part->doubtful && c->certainty != ON_KNOWN)
        return c->certainty == IF_POSSIBLE;
    for (size_t i = 1; i < part->words.count; i++) {
        const struct word *word = &part->words.items[i];
        if (word->kind == WORD_UNKNOWN && c->certainty != ON_KNOWN
                ? c->certainty == IF_POSSIBLE
                : word_pattern_admits(c->has_word, word->text))
            return true;
    }
    return false;
}

static const struct flag_rule *find_rule(const struct command_condition *c, struct str name)
{
    for (size_t i = 0; i < c->flag_count; i++) {
        if (str_equal(c->flags[i].name, name))
            return &c->flags[i];
    }
    return NULL;
}

/* An unknown program may be one with a table, and then any word may be a flag. */
static bool may_hide_flags(const struct part *part)
{
    return part->doubtful || (part->words.count > 0 && part->words.items[0].kind == WORD_UNKNOWN);
}

/* A value that cannot be held against the regular expression is as good as unknown. */
static bool value_holds(const struct command_condition *c, const struct flag_rule *rule,
                        struct str value)
{
    bool matched = false;
    if (!rule->shape)
        return str_list_has(rule->values, value);
    return regex_match(rule->shape, value, &matched, &(struct error){0})
               ? matched
               : c->certainty != IF_CERTAIN;
}

static bool flags_hold(const struct command_condition *c, const struct command *command,
                       const struct part *part)
{
    if (c->has_flags && may_hide_flags(part) && c->certainty != ON_KNOWN)
        return c->certainty == IF_POSSIBLE;
    for (size_t i = 0; i < part->flag_count; i++) {
        const struct flag_use *use = &part->flags[i];
        const struct flag_rule *rule = find_rule(c, use->flag->name);
        if (!rule || (rule->values.count == 0 && !rule->shape))
            continue;
        /* No default is written into the text that a shell runs. */
        const bool unwritten = use->by_default && (command->script.opaque || part->verbatim);
        const bool unknown = use->unknown || (unwritten && c->certainty != ON_KNOWN);
        if (unknown ? c->certainty == IF_CERTAIN : !value_holds(c, rule, use->value))
            return false;
    }
    return true;
}

static bool has_flag_holds(const struct command_condition *c, const struct part *part)
{
    if (c->has_flag.count == 0)
        return true;
    if (may_hide_flags(part) && c->certainty != ON_KNOWN)
        return c->certainty == IF_POSSIBLE;
    for (size_t i = 0; i < part->flag_count; i++) {
        if (!part->flags[i].by_default && str_list_has(c->has_flag, part->flags[i].flag->name))
            return true;
    }
    return false;
}

/* How a part's variables or redirects stand to what a condition names. */
struct name_count {
    size_t named, other;
};

/* What permits has to name them all. What forbids has to name one. */
static bool names_suffice(const struct command_condition *c, struct name_count count)
{
    return c->certainty == IF_CERTAIN ? count.other == 0 : count.named > 0;
}

static struct name_count count_env(const struct command_condition *c, const struct part *part)
{
    struct name_count count = {0};
    for (const struct exec_context *s = part->exec_context; s; s = s->outer) {
        for (size_t i = 0; i < s->env.count; i++) {
            if (str_list_has(c->env, part_env_name(&s->env.items[i])))
                count.named++;
            else
                count.other++;
        }
    }
    return count;
}

static bool count_redirects(struct arena *arena, const struct command_condition *c,
                            const struct part *part, const struct scope *scope,
                            struct name_count *count, struct error *err)
{
    *count = (struct name_count){0};
    for (const struct exec_context *s = part->exec_context; s; s = s->outer) {
        for (size_t i = 0; i < s->redirect_count; i++) {
            const struct word *target = &s->redirects[i].target;
            if (!part_redirect_counts(&s->redirects[i]))
                continue;
            /* A relative or unknown target could be anywhere. */
            const bool placed = target->kind == WORD_LITERAL && str_starts(target->text, STR("/"));
            bool named = c->redirects && c->certainty != IF_CERTAIN;
            if (c->redirects && placed &&
                !path_condition_holds(arena, c->redirects, target->text, scope, &named, err))
                return fail_context(err, "the target of a redirect");
            if (named)
                count->named++;
            else
                count->other++;
        }
    }
    return true;
}

static bool contains_holds(const struct command_condition *c, const struct command *command,
                           bool *holds, struct error *err)
{
    *holds = c->contains_count == 0;
    for (size_t i = 0; i < c->contains_count && !*holds; i++) {
        if (!regex_match(c->contains[i], command->raw, holds, err))
            return false;
    }
    return true;
}

/* Nothing is known of its words, so nothing is certain, and whatever it mentions may be run. */
static const char *failing_unsplit(const struct command_condition *c, const struct command *command)
{
    if (c->has_opaque && !c->opaque)
        return "opaque";
    bool may_hold = c->pattern_count == 0;
    for (size_t i = 0; !may_hold && i < c->pattern_count; i++)
        may_hold = word_pattern_is_mentioned(&c->patterns[i], command->raw);
    return may_hold && c->certainty != IF_CERTAIN ? NULL : "words";
}

static const char *first_failing(const struct command_condition *c, const struct command *command,
                                 const struct part *part)
{
    if (!words_hold(c, part))
        return "words";
    if (!has_word_holds(c, part))
        return "has_word";
    if (c->has_opaque && c->opaque != (command->script.opaque != NULL))
        return "opaque";
    if (!flags_hold(c, command, part))
        return "flags";
    if (!has_flag_holds(c, part))
        return "has_flag";
    return c->env.count > 0 && !names_suffice(c, count_env(c, part)) ? "env" : NULL;
}

bool command_condition_failing(struct arena *arena, const struct command_condition *c,
                               const struct command *command, size_t index,
                               const struct scope *scope, const char **key, struct error *err)
{
    REQUIRE(index < command->part_count);
    const struct part *part = &command->parts[index];
    *key = command->is_unsplit ? failing_unsplit(c, command) : first_failing(c, command, part);
    if (*key)
        return true;

    *key = "redirects";
    if (c->redirects && !command->is_unsplit) {
        struct name_count count = {0};
        if (!count_redirects(arena, c, part, scope, &count, err))
            return false;
        if (!names_suffice(c, count))
            return true;
    }
    bool holds = false;
    if (!contains_holds(c, command, &holds, err))
        return false;
    *key = holds ? NULL : "contains";
    return true;
}

bool command_condition_names_program(const struct command_condition *c,
                                     const struct command *command, size_t index)
{
    const struct words words = command->parts[index].words;
    for (size_t i = 0; words.count > 0 && i < c->pattern_count; i++)
        if (c->patterns[i].count == 0 ||
            word_pattern_admits(c->patterns[i].words[0], word_base_name(words.items[0].text)))
            return true;
    return c->pattern_count == 0;
}

/* The first flag that the condition would have to name and does not, or the zeroed str. */
static struct str unnamed_flag(const struct command_condition *c, const struct part *part)
{
    for (size_t i = 0; i < part->flag_count; i++) {
        const struct flag_use *use = &part->flags[i];
        if (!use->flag->harmless && !use->by_default && !find_rule(c, use->flag->name) &&
            !str_list_has(c->has_flag, use->flag->name))
            return use->flag->name;
    }
    return (struct str){0};
}

/* Patterns that match an allow rule's way have already dealt with a program given by a path. */
static bool allows_program(const struct command_condition *c, const struct part *part)
{
    if (c->pattern_count > 0)
        return !part->doubtful;
    return part->words.count == 0 || !str_has(part->words.items[0].text, '/');
}

static struct command_gap gap_in_flags(const struct command_condition *c, const struct part *part)
{
    const struct str flag = unnamed_flag(c, part);
    return (struct command_gap){flag.len > 0 ? "the flag " : NULL, flag};
}

bool command_find_gap(struct arena *arena, const struct command_condition *condition,
                      enum then then, const struct command *command, size_t index,
                      const struct scope *scope, struct command_gap *gap, struct error *err)
{
    static const struct command_condition nothing = {.certainty = IF_CERTAIN};
    const struct command_condition *c = condition ? condition : &nothing;
    REQUIRE(index < command->part_count);
    const struct part *part = &command->parts[index];

    struct name_count redirects = {0};
    *gap = then == THEN_ALLOW || c->has_flags ? gap_in_flags(c, part) : (struct command_gap){0};
    if (command->is_unsplit)
        *gap = (struct command_gap){.what = "contained: true, and nothing of the command"};
    else if (command->script.opaque && !c->opaque)
        *gap = (struct command_gap){.what = "opaque: true"};
    else if (then == THEN_ASK && c->has_flags && part->unlisted_flag.ptr)
        *gap = (struct command_gap){"the flag ", part->unlisted_flag};
    else if (then == THEN_ASK || gap->what)
        return true;
    else if (!allows_program(c, part))
        gap->what = part->doubtful ? "all that its words could be" : "the program's path";
    else if (count_env(c, part).other > 0)
        gap->what = "every variable that is set";
    else if (!count_redirects(arena, c, part, scope, &redirects, err))
        return false;
    else if (redirects.other > 0)
        gap->what = "every redirect";
    return true;
}
