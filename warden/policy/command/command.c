#include "warden/policy/command/command.h"

#include "common/text.h"
#include "warden/policy/command/part.h"

#define MAX_TEXT (2 * MIB)

enum { SHOWN_WORDS = 8, SHOWN_EXTRAS = 6, SHOWN_BYTES = 48 };

/* A list of words is read as the text that quotes each of them. */
static bool join_words(struct arena *arena, const struct json *list, struct command *command,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf raw = buf_with_limit(MAX_TEXT);
    CLEANUP(buf_release) struct buf quoted = buf_with_limit(MAX_TEXT);
    JSON_EACH (item, list) {
        if (!json_is(item, JSON_STRING))
            return fail(err, ERR_INVALID, "each word of a command must be a string, not %s",
                        json_type_name(item->type));
        if (item != list->first) {
            buf_add_byte(&raw, ' ');
            buf_add_byte(&quoted, ' ');
        } else if (item->text.len == 0) {
            return fail(err, ERR_INVALID, "the first word of the command is empty");
        }
        buf_add(&raw, item->text);
        shell_add_quoted(&quoted, item->text);
    }
    return arena_copy_buf(arena, &raw, &command->raw, err) &&
           arena_copy_buf(arena, &quoted, &command->shell, err);
}

bool command_parse(struct arena *arena, const struct programs *programs, const struct json *value,
                   const struct command **out, struct error *err)
{
    struct command *command = ARENA_NEW(arena, struct command, 1, err);
    if (!command)
        return false;
    if (json_is(value, JSON_STRING))
        command->raw = command->shell = value->text;
    else if (!json_is(value, JSON_ARRAY))
        return fail(err, ERR_INVALID, "a command must be a string or a list of words, not %s",
                    json_type_name(value->type));
    else if (!join_words(arena, value, command, err))
        return false;

    if (!shell_parse(arena, command->shell, &command->script, err))
        return false;
    for (size_t i = 0; i < command->script.count; i++) {
        struct simple_command *simple = &command->script.commands[i];
        if (!simple->unwrapped && !part_add_all(arena, programs, command, simple, err))
            return false;
    }
    /* "case $x in esac" holds no command, and needs a rule all the same. */
    if (command->part_count == 0 && !ARENA_PUSH(arena, command->parts, command->part_count, err))
        return false;
    *out = command;
    return true;
}

bool command_take_unsplit(struct arena *arena, const struct json *value, const struct command **out,
                          struct error *why)
{
    if (why->kind != ERR_INVALID || !json_is(value, JSON_STRING) || str_has(value->text, '\0') ||
        str_trim(value->text).len == 0)
        return false;
    struct command *command = ARENA_NEW(arena, struct command, 1, why);
    if (!command)
        return false;
    *command = (struct command){value->text, value->text,
                                .script.opaque = "text that cannot be split", .is_unsplit = true};
    *out = command;
    return ARENA_PUSH(arena, command->parts, command->part_count, why) != NULL;
}

struct str command_text(const struct command *command)
{
    return command->raw;
}

size_t command_part_count(const struct command *command)
{
    return command->part_count;
}

static void add_short(struct buf *out, struct str text)
{
    const struct str shown = text_prefix(text, SHOWN_BYTES);
    text_add_visible(out, shown, TEXT_ONE_LINE);
    if (shown.len < text.len)
        buf_add_text(out, "...");
}

static void add_words(struct buf *out, struct words words)
{
    buf_add_byte(out, '`');
    for (size_t i = 0; i < words.count && i < SHOWN_WORDS; i++) {
        const struct word *word = &words.items[i];
        const bool quoted =
            word->kind == WORD_LITERAL && (word->text.len == 0 || str_has(word->text, ' '));
        buf_printf(out, "%s%s", i > 0 ? " " : "", quoted ? "'" : "");
        add_short(out, word->text);
        buf_add_text(out, quoted ? "'" : "");
    }
    buf_add_text(out, words.count > SHOWN_WORDS ? " ...`" : "`");
}

/* Adds one thing to the list of what the part has besides its words, while there is room. */
static bool add_extra(struct buf *out, size_t *count, const char *label, struct str text)
{
    if ((*count)++ >= SHOWN_EXTRAS)
        return false;
    buf_printf(out, "%s%s", *count == 1 ? " with " : ", ", label);
    add_short(out, text);
    return true;
}

void command_describe_part(struct buf *out, const struct command *command, size_t index)
{
    REQUIRE(index < command->part_count);
    const struct part *part = &command->parts[index];
    if (part->words.count > 0)
        add_words(out, part->words);
    else
        buf_add_text(out, command->is_unsplit ? "this command" : "a command without a program");

    size_t extras = 0;
    if (part->unlisted_flag.ptr)
        add_extra(out, &extras, "", part->unlisted_flag);
    for (size_t i = 0; i < part->flag_count; i++) {
        const struct flag_use *use = &part->flags[i];
        if (use->flag->harmless ||
            !add_extra(out, &extras, use->flag->name.len == 1 ? "-" : "--", use->flag->name) ||
            (use->flag->takes != TAKES_VALUE && str_is(use->value, "true")))
            continue;
        buf_add_byte(out, '=');
        add_short(out, use->value);
    }
    for (const struct exec_context *s = part->exec_context; s; s = s->outer) {
        for (size_t i = 0; i < s->env.count; i++)
            add_extra(out, &extras, "the variable ", part_env_name(&s->env.items[i]));
        for (size_t i = 0; i < s->redirect_count; i++) {
            const struct redirect *redirect = &s->redirects[i];
            if (part_redirect_counts(redirect))
                add_extra(out, &extras,
                          redirect->mode == REDIRECT_READ ? "a redirect from " : "a redirect to ",
                          redirect->target.text);
        }
    }
    if (extras > SHOWN_EXTRAS)
        buf_add_text(out, " and more");
    if (command->script.opaque)
        buf_printf(out, " (the command is opaque: it has %s)", command->script.opaque);
}
