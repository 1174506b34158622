#include "warden/policy/run/argv.h"

#include <ctype.h>
#include <string.h>

#include "warden/policy/command/command.h"
#include "warden/policy/command/shell.h"
#include "warden/policy/types/type.h"

#define WRAPPERS "env nice nohup setsid stdbuf sudo time timeout xargs busybox"

static const struct interpreter {
    const char *names;                     /* without a version */
    const char *code_letters, *code_flags; /* code follows these */
    const char *value_letters, *value_flags;
    bool script_ends_flags; /* all words after the script are the script's */
} interpreters[] = {
    {"sh ash bash csh dash ksh mksh tcsh zsh", "c", "", "oO", "--rcfile --init-file", true},
    {"fish su runuser flock script", "c", "--command", "", "", false},
    {"python pypy", "c", "", "WX", "--check-hash-based-pycs", true},
    {"perl ruby lua luajit Rscript", "eE", "", "I", "", false},
    {"node nodejs bun", "ep", "--eval --print", "r", "--require --import", false},
    {"php", "rBRE", "--run", "d", "", false},
    {"awk gawk mawk", "e", "--source", "Fv", "--field-separator --assign", false},
    {"sed", "e", "--expression", "", "", false},
};

/* What the operator wrote before the word's first parameter. */
static struct str fixed_start(const struct argv_word *word)
{
    const struct template *template = &word->template;
    return template->count > 0 && template->pieces[0].kind == TEMPLATE_TEXT
               ? template->pieces[0].text
               : (struct str){0};
}

static const struct interpreter *find_interpreter(const struct argv_word *word)
{
    struct str name = word_base_name(word->node->text);
    while (name.len > 0 && strchr("0123456789.", name.ptr[name.len - 1]))
        name.len--;
    for (size_t i = 0; name.len > 0 && i < ARRAY_LEN(interpreters); i++)
        if (str_is_among(name, interpreters[i].names))
            return &interpreters[i];
    return NULL;
}

static bool is_option(struct str text)
{
    return str_starts(text, STR("-")) || str_starts(text, STR("+"));
}

static bool announces_code(const struct interpreter *interpreter, struct str option)
{
    struct str name, value;
    str_cut(option, '=', &name, &value);
    if (str_starts(name, STR("--")))
        return str_is_among(name, interpreter->code_flags);
    for (size_t i = 1; i < name.len; i++)
        if (strchr(interpreter->code_letters, name.ptr[i]))
            return true;
    return false;
}

static bool takes_value(const struct interpreter *interpreter, struct str option)
{
    if (str_starts(option, STR("--")))
        return str_is_among(option, interpreter->value_flags);
    return strchr(interpreter->value_letters, option.ptr[option.len - 1]) != NULL;
}

/* The first piece that a request decides or, with `only_free`, that it can set to any text. */
static const struct template_piece *find_value(const struct argv_word *word, bool only_free)
{
    for (size_t i = 0; i < word->template.count; i++) {
        const struct template_piece *piece = &word->template.pieces[i];
        if (piece->kind != TEMPLATE_TEXT &&
            !(only_free && (template_is_listed(piece) || template_is_number(piece))))
            return piece;
    }
    return NULL;
}

/* Unless it is known to be the program, it may be a mere name, as in [kubectl, get, node, ...]. */
static bool check_interpreter(const struct argv *argv, size_t at, bool is_program,
                              struct error *err)
{
    const struct interpreter *interpreter = find_interpreter(&argv->words[at]);
    bool script_is_due = is_program, code_is_due = false;
    for (size_t i = at + 1; interpreter && i < argv->count; i++) {
        const struct argv_word *word = &argv->words[i];
        const struct str start = fixed_start(word);
        code_is_due = code_is_due || (is_option(start) && announces_code(interpreter, start));
        const struct template_piece *value = find_value(word, !code_is_due);
        if (value && (code_is_due || (script_is_due && !is_option(start))))
            return node_fail(word->node, err,
                             "%.*s would run %.*s as code; pass it as an argument after a fixed "
                             "script, or use kind: code",
                             STR_ARG(argv->words[at].node->text), STR_ARG(value->text));
        if (is_option(start)) {
            i += takes_value(interpreter, word->node->text);
        } else if (start.len > 0) {
            if (interpreter->script_ends_flags)
                break;
            script_is_due = code_is_due = false;
        }
    }
    return true;
}

/* Passes over wrappers, with their flags, numbers and NAME=value words. */
static bool find_program(const struct argv *argv, size_t *at, struct error *err)
{
    for (*at = 0; *at < argv->count; ++*at) {
        const struct argv_word *word = &argv->words[*at];
        const struct str start = fixed_start(word);
        const struct template_piece *value = find_value(word, true);
        const bool is_setting = *at > 0 && (is_option(start) || str_has(start, '=') ||
                                            (start.len > 0 && isdigit((unsigned char)*start.ptr)) ||
                                            (start.len == 0 && !value));
        if (is_setting || str_is_among(word_base_name(word->node->text), WRAPPERS))
            continue;
        return !value ||
               node_fail(word->node, err, "%.*s would choose the program; name a fixed one",
                         STR_ARG(value->text));
    }
    return true;
}

/* Refuses words in which a parameter would be a program or its code. This catches an operator's
 * slip: it knows the common shells, interpreters and wrappers, and cannot know every program that
 * runs what it is given. */
static bool refuse_injected_code(const struct argv *argv, struct error *err)
{
    size_t program = 0;
    if (!find_program(argv, &program, err))
        return false;
    for (size_t at = 0; at < argv->count; at++)
        if (!check_interpreter(argv, at, at == program, err))
            return false;
    return true;
}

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
    return refuse_injected_code(out, err);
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
