#include "warden/policy/command/part.h"

#include <stdlib.h>

bool part_fail_too_many(struct error *err)
{
    return fail(err, ERR_INVALID,
                "the command has more than %d combinations of commands, resources and values of "
                "repeated flags; split it up",
                MAX_PARTS);
}

bool part_redirect_counts(const struct redirect *redirect)
{
    return redirect->mode != REDIRECT_COPY &&
           (redirect->target.kind != WORD_LITERAL || !str_is(redirect->target.text, "/dev/null"));
}

struct str part_env_name(const struct word *assignment)
{
    struct str name = {0}, value = {0};
    str_cut(assignment->text, '=', &name, &value);
    return str_ends(name, STR("+")) ? str_slice(name, 0, name.len - 1) : name;
}

static bool add_part(struct arena *arena, struct command *command, struct part part,
                     struct error *err)
{
    if (command->part_count == MAX_PARTS)
        return part_fail_too_many(err);
    struct part *slot = ARENA_PUSH(arena, command->parts, command->part_count, err);
    if (!slot)
        return false;
    *slot = part;
    return true;
}

static int compare_uses(const void *left, const void *right)
{
    const struct flag_use *a = left, *b = right;
    int order = str_compare(a->flag->name, b->flag->name);
    if (order == 0)
        order = str_compare(a->value, b->value);
    if (order == 0)
        order = a->unknown - b->unknown;
    return order != 0 ? order : a->flag->harmless - b->flag->harmless;
}

/* Puts the values of each flag side by side, each of them once. */
static void sort_flags(struct part *part)
{
    if (part->flag_count == 0)
        return;
    qsort(part->flags, part->flag_count, sizeof *part->flags, compare_uses);
    size_t kept = 1;
    for (size_t i = 0; i < part->flag_count; i++) {
        const struct flag *flag = part->flags[i].flag;
        part->order_counts |=
            flag->positional || (i > 0 && str_equal(part->flags[i - 1].flag->name, flag->name));
    }
    for (size_t i = 1; i < part->flag_count; i++) {
        if (compare_uses(&part->flags[kept - 1], &part->flags[i]) != 0)
            part->flags[kept++] = part->flags[i];
    }
    part->flag_count = kept;
}

static size_t count_values(const struct part *part, size_t first)
{
    size_t end = first + 1;
    while (end < part->flag_count &&
           str_equal(part->flags[end].flag->name, part->flags[first].flag->name))
        end++;
    return end - first;
}

/* Adds a part for each target and each way to choose one value of every flag. */
static bool add_combinations(struct arena *arena, struct command *command, struct part whole,
                             struct targets targets, struct error *err)
{
    sort_flags(&whole);
    for (size_t number = 0;; number++) {
        struct part part = whole;
        part.flags = NULL;
        part.flag_count = 0;
        size_t digits = number; /* one for each flag, to the base of its number of values */
        for (size_t first = 0, values; first < whole.flag_count; first += values) {
            values = count_values(&whole, first);
            if (!ARENA_PUSH(arena, part.flags, part.flag_count, err))
                return false;
            part.flags[part.flag_count - 1] = whole.flags[first + digits % values];
            digits /= values;
        }
        if (digits > 0)
            return true;
        for (size_t i = 0; i < targets.count; i++) {
            part.words = targets.items[i];
            if (!add_part(arena, command, part, err))
                return false;
        }
    }
}

static bool has_flag(const struct part *part, struct str name)
{
    for (size_t i = 0; i < part->flag_count; i++) {
        if (str_equal(part->flags[i].flag->name, name))
            return true;
    }
    return false;
}

static bool add_defaults(struct arena *arena, struct reading *reading, struct error *err)
{
    struct part *part = &reading->part;
    for (const struct flag_default *d = table_defaults(reading->level); d; d = d->next) {
        if (has_flag(part, d->name))
            continue;
        struct flag_use *use = ARENA_PUSH(arena, part->flags, part->flag_count, err);
        if (!use)
            return false;
        *use = (struct flag_use){.flag = table_flag_named(reading->level, d->name),
                                 .value = d->value,
                                 .unknown = !reading->defaults_fit,
                                 .by_default = true};
    }
    return true;
}

static bool write_defaults(struct arena *arena, const struct reading *reading, struct words *words,
                           struct error *err)
{
    struct words written = {0};
    for (size_t at = 0; at <= words->count; at++) {
        for (size_t i = 0; at == reading->defaults_at && i < reading->part.flag_count; i++) {
            const struct flag_use *use = &reading->part.flags[i];
            struct word word = {0};
            if (!use->by_default || use->unknown)
                continue;
            if (!arena_printf(arena, &word.text, err, "--%.*s=%.*s", STR_ARG(use->flag->name),
                              STR_ARG(use->value)) ||
                !words_add(arena, &written, word, err))
                return false;
        }
        if (at < words->count && !words_add(arena, &written, words->items[at], err))
            return false;
    }
    *words = written;
    return true;
}

bool part_add_all(struct arena *arena, const struct programs *programs, struct command *command,
                  struct simple_command *simple, struct error *err)
{
    const struct table *table = NULL;
    if (simple->words.count > 0)
        table = table_find(programs, word_base_name(simple->words.items[0].text));
    if (!table) {
        const struct part part = {.words = simple->words,
                                  .is_first = true,
                                  .exec_context = simple->exec_context,
                                  .simple = simple};
        return add_part(arena, command, part, err);
    }

    struct readings readings = {0};
    if (!flags_read(arena, table, simple->words, &command->flag_lookups, &readings, err))
        return false;
    if (!command->script.opaque)
        command->script.opaque = readings.opaque;
    const size_t first = command->part_count;
    for (size_t i = 0; i < readings.count; i++) {
        struct reading *reading = &readings.items[i];
        struct targets targets = {0};
        reading->part.exec_context = simple->exec_context;
        reading->part.simple = simple;
        reading->part.verbatim = simple->verbatim;
        if (!add_defaults(arena, reading, err) ||
            !resource_split(arena, table, reading, &targets, err) ||
            !add_combinations(arena, command, reading->part, targets, err))
            return false;
    }
    if (first < command->part_count)
        command->parts[first].is_first = true;
    return command->script.opaque || write_defaults(arena, &readings.items[0], &simple->words, err);
}
