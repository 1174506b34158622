#include "warden/policy/run/interpreter.h"

#include "warden/policy/command/shell.h"

#include <ctype.h>
#include <string.h>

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

bool interpreter_check(const struct argv *argv, struct error *err)
{
    size_t program = 0;
    if (!find_program(argv, &program, err))
        return false;
    for (size_t at = 0; at < argv->count; at++)
        if (!check_interpreter(argv, at, at == program, err))
            return false;
    return true;
}
