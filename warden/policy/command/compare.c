/* One command held against another, for `is`. */
#include "warden/policy/command/command.h"
#include "warden/policy/command/part.h"

#define MAX_RUN_TEXT (16 * MIB)

bool command_is_opaque(const struct command *command)
{
    return command->script.opaque != NULL;
}

/* A bare "sh -c" around all of a command changes nothing. */
static struct command without_wrapper(struct command command)
{
    for (struct script *script = &command.script; script->count > 1;
         script->commands++, script->count--) {
        const struct simple_command *first = script->commands;
        if (!first->unwrapped || first->inner + 1 < script->count ||
            first->exec_context->redirect_count > 0)
            break;
    }
    return command;
}

static bool written_alike(const struct command *a, const struct command *b,
                          void (*put)(struct buf *, const struct command *))
{
    CLEANUP(buf_release) struct buf run_a = buf_with_limit(MAX_RUN_TEXT);
    CLEANUP(buf_release) struct buf run_b = buf_with_limit(MAX_RUN_TEXT);
    const struct command bare_a = without_wrapper(*a), bare_b = without_wrapper(*b);
    put(&run_a, &bare_a);
    put(&run_b, &bare_b);
    struct str text_a, text_b;
    struct error ignored;
    return buf_finish(&run_a, &text_a, &ignored) && buf_finish(&run_b, &text_b, &ignored) &&
           str_equal(text_a, text_b);
}

/* A table has a `struct flag` for each spelling, so only the name tells. */
static bool same_use(const struct flag_use *a, const struct flag_use *b)
{
    return str_equal(a->flag->name, b->flag->name) && str_equal(a->value, b->value);
}

/* Their flags are sorted. */
static bool same_part(const struct part *a, const struct part *b)
{
    if (a->order_counts || b->order_counts || a->is_first != b->is_first ||
        a->words.count != b->words.count || a->flag_count != b->flag_count)
        return false;
    for (size_t i = 0; i < a->words.count; i++)
        if (!str_equal(a->words.items[i].text, b->words.items[i].text))
            return false;
    for (size_t i = 0; i < a->flag_count; i++)
        if (!same_use(&a->flags[i], &b->flags[i]) || a->flags[i].unknown != b->flags[i].unknown)
            return false;
    return true;
}

bool command_equal(const struct command *a, const struct command *b)
{
    if (a->part_count != b->part_count)
        return false;
    bool same_parts = !command_is_opaque(a) && !command_is_opaque(b);
    for (size_t i = 0; same_parts && i < a->part_count; i++)
        same_parts = same_part(&a->parts[i], &b->parts[i]);
    return written_alike(a, b, same_parts ? steps_put_outline : command_put_run);
}

static bool has_flag_use(const struct part *part, const struct flag_use *wanted)
{
    for (size_t i = 0; i < part->flag_count; i++)
        if (same_use(&part->flags[i], wanted))
            return true;
    return false;
}

static bool part_resembles(const struct part *named, const struct part *part)
{
    if (named->words.count != part->words.count)
        return false;
    for (size_t i = 0; i < named->words.count; i++) {
        const struct str a = named->words.items[i].text, b = part->words.items[i].text;
        if (i == 0 ? !str_equal(word_base_name(a), word_base_name(b)) : !str_equal(a, b))
            return false;
    }
    for (size_t i = 0; i < named->flag_count; i++)
        if (!has_flag_use(part, &named->flags[i]))
            return false;
    return true;
}

static bool has_resembling_part(const struct part *named, const struct command *command)
{
    for (size_t i = 0; i < command->part_count; i++)
        if (part_resembles(named, &command->parts[i]))
            return true;
    return false;
}

bool command_resembles(const struct command *named, const struct command *command, size_t part)
{
    REQUIRE(part < command->part_count);
    bool is_named = false;
    for (size_t i = 0; i < named->part_count && !is_named; i++)
        is_named = part_resembles(&named->parts[i], &command->parts[part]);
    for (size_t i = 0; i < named->part_count && is_named; i++)
        is_named = has_resembling_part(&named->parts[i], command);
    return is_named;
}
