#include "warden/policy/run/argv.h"

#include "warden/policy/command/command.h"
#include "warden/policy/run/interpreter.h"
#include "warden/policy/types/type.h"

/* In a word that starts with "-", all up to the "=" may be read as the names of flags. */
static bool check_flag_name(const struct argv_word *word, struct error *err)
{
    if (word->is_operand || !str_starts(word->node->text, STR("-")))
        return true;
    for (size_t i = 0; i < word->template.count; i++) {
        const struct template_piece *piece = &word->template.pieces[i];
        if (piece->kind == TEMPLATE_TEXT && str_has(piece->text, '='))
            break;
        if (!template_is_listed(piece) && !template_is_number(piece))
            return node_fail(word->node, err,
                             "%.*s could choose the flag here; put it after a \"=\" or in a word "
                             "of its own, or give it one_of",
                             STR_ARG(piece->text));
    }
    return true;
}

static bool load_word(struct arena *arena, const struct parameter *parameters,
                      struct argv_word *word, struct error *err)
{
    if (!template_load(arena, parameters, word->node, &word->template, err))
        return false;
    for (size_t i = 0; i < word->template.count; i++) {
        const struct parameter *parameter = word->template.pieces[i].parameter;
        if (parameter && parameter->type == &type_command)
            return node_fail(word->node, err,
                             "a parameter of type command is a whole command; write command: "
                             "'${%.*s}', or make it a string",
                             STR_ARG(parameter->name));
    }
    return check_flag_name(word, err);
}

/* Whether the operator wrote whatever it can be. */
static bool is_listed(const struct argv_word *word)
{
    for (size_t i = 0; i < word->template.count; i++)
        if (!template_is_listed(&word->template.pieces[i]))
            return false;
    return true;
}

bool argv_load(struct arena *arena, const struct parameter *parameters, const struct node *list,
               struct argv *out, struct error *err)
{
    bool is_operand = false;
    NODE_EACH (node, list) {
        struct argv_word *word = ARENA_PUSH(arena, out->words, out->count, err);
        if (!word)
            return false;
        *word = (struct argv_word){.node = node, .is_operand = is_operand};
        if (!load_word(arena, parameters, word, err))
            return false;
        /* A word of the operator's may be another program, as in [env, --, git, log, ...]. */
        is_operand = str_is(node->text, "--") || (is_operand && !is_listed(word));
    }
    if (out->count == 0 || list->first->text.len == 0)
        return node_fail(list, err, "expected a program and its words, as in [git, log]");
    if (!template_is_fixed(&out->words[0].template))
        return node_fail(list->first, err,
                         "the program has to be fixed; for a choice of programs, use a parameter "
                         "of type command");
    return interpreter_check(out, err);
}

/* Goes by the filled word, since an empty value lets whatever follows it start the word. */
static bool check_no_flag(struct arena *arena, const struct argv_word *word,
                          const struct value *parameters, const struct scope *scope,
                          struct error *err)
{
    size_t len = 0;
    for (size_t i = 0; i < word->template.count; i++) {
        const struct template_piece *piece = &word->template.pieces[i];
        struct str text;
        if (!template_fill_piece(arena, piece, parameters, scope, &text, err))
            return false;
        const bool is_count = len > 0 && template_is_number(piece) && text.ptr[0] != '-';
        if (!template_is_listed(piece) && !is_count)
            return fail(err, ERR_INVALID,
                        "%s would be read as a flag; give a value that is not empty and does not "
                        "start with \"-\"",
                        template_name(piece).text);
        if (str_has(text, '='))
            break;
        len += text.len;
    }
    return true;
}

bool argv_put(struct arena *arena, struct buf *out, const struct argv *argv,
              const struct value *parameters, const struct scope *scope, struct error *err)
{
    command_open_words(out);
    for (const struct argv_word *word = argv->words; word < argv->words + argv->count; word++) {
        struct str text;
        if (!template_fill(arena, &word->template, parameters, scope, &text, err) ||
            (!word->is_operand && str_starts(text, STR("-")) &&
             !check_no_flag(arena, word, parameters, scope, err)))
            return false;
        json_put_string(out, NULL, text);
    }
    command_close_words(out);
    return true;
}
