/* Commands that run other commands.
 *
 * A bare "sh -c SCRIPT" gives way to its script. Any other wrapper stays a command that needs a
 * rule, and what it would run is listed after it, so that dressing it up hides nothing. */
#include "warden/policy/command/parser.h"

static bool is_option(struct str text)
{
    return str_starts(text, STR("-")) || str_starts(text, STR("+"));
}

static bool is_bare_shell(const struct simple_command *command)
{
    const struct word *words = command->words.items;
    if (command->words.count != 3 || command->exec_context->env.count > 0)
        return false;
    for (size_t i = 0; i < 3; i++) {
        if (words[i].kind != WORD_LITERAL)
            return false;
    }
    return str_is_among(words[0].text, "sh bash") && str_is_among(words[1].text, "-c -lc") &&
           !is_option(words[2].text);
}

static bool unwrap(struct parser *p, struct str text)
{
    const size_t before = p->script->count;
    if (!grammar_script(p, text))
        return false;
    return p->script->count > before || p->script->opaque || parser_refuse(p, "is empty");
}

/* Text that may not be what runs, so its syntax errors prove nothing. */
static bool look_into(struct parser *p, struct str text)
{
    const struct parser saved = *p;
    if (grammar_script(p, text))
        return true;
    parser_unclear(p, "a script that cannot be read");
    return parser_rewind(p, &saved);
}

/* The script is the first operand, if an option before it has a "c". */
static bool look_into_shell(struct parser *p, struct words words)
{
    bool has_script = false;
    for (size_t i = 1; i < words.count; i++) {
        const struct str text = words.items[i].text;
        if (str_is_among(text, "--rcfile --init-file")) {
            i++;
        } else if (is_option(text) && !str_starts(text, STR("--"))) {
            has_script |= str_has(text, 'c');
            for (size_t k = 0; k < text.len; k++)
                i += text.ptr[k] == 'o' || text.ptr[k] == 'O';
        } else if (words.items[i].kind == WORD_UNKNOWN && !is_option(text)) {
            if (has_script && !look_into(p, text))
                return false;
            has_script = true; /* it may be nothing, or the -c */
        } else if (!is_option(text)) {
            return !has_script || look_into(p, text);
        }
    }
    return true;
}

static bool look_into_eval(struct parser *p, struct words words)
{
    CLEANUP(buf_release) struct buf joined = buf_with_limit(PARSER_MAX_BYTES);
    for (size_t i = 1; i < words.count; i++) {
        if (i > 1 || !str_is(words.items[i].text, "--"))
            buf_printf(&joined, "%.*s ", STR_ARG(words.items[i].text));
    }
    struct str text = {0};
    return arena_copy_buf(p->arena, &joined, &text, p->err) && look_into(p, text);
}

/* Where the words after the first stop being its options. */
static size_t first_operand(struct words words)
{
    size_t i = 1;
    while (i < words.count && str_starts(words.items[i].text, STR("-")))
        i += str_is(words.items[i].text, "-a") ? 2 : 1; /* exec -a NAME */
    return i;
}

// NOLINTBEGIN(misc-no-recursion): parser_enter() caps the depth

/* The words from `from` on are a command too, once any NAME=value before it is set aside. */
static bool add_rest(struct parser *p, struct words words, size_t from)
{
    struct exec_context *own = ARENA_NEW(p->arena, struct exec_context, 1, p->err);
    if (!own)
        return false;
    own->outer = p->exec_context;
    for (; from < words.count && str_has(words.items[from].text, '='); from++) {
        if (!words_add(p->arena, &own->env, words.items[from], p->err))
            return false;
    }
    if (from >= words.count)
        return true;
    const struct words rest = {words.items + from, words.count - from};
    if (!parser_enter(p) ||
        !wrapper_add(p, (struct simple_command){.words = rest, .exec_context = own}))
        return false;
    p->depth--;
    return true;
}

/* An executor does `cd FOLDER` itself. Its other forms depend on the shell's own state. */
static bool needs_a_shell(struct words words)
{
    if (str_is(words.items[0].text, "cd"))
        return words.count != 2 || is_option(words.items[1].text);
    return shell_is_builtin(words.items[0].text);
}

static bool add_inner(struct parser *p, struct words words)
{
    const struct word *program = &words.items[0];
    if (needs_a_shell(words))
        parser_opaque(p, "a command that is built into the shell");

    if (str_is_among(word_base_name(program->text), "sh bash dash ash ksh zsh"))
        return look_into_shell(p, words);
    if (str_is(program->text, "eval"))
        return look_into_eval(p, words);

    const size_t operand = first_operand(words);
    if (str_is(program->text, "trap"))
        return operand >= words.count || look_into(p, words.items[operand].text);
    if (str_is(program->text, "command") && words.count > 1 &&
        str_is_among(words.items[1].text, "-v -V"))
        return true; /* only looks the name up */
    if (str_is_among(program->text, "exec command builtin coproc time"))
        return add_rest(p, words, operand);
    /* A word that is all expansion may come to nothing. */
    if (program->kind == WORD_UNKNOWN && program->tail == program->text.len)
        return add_rest(p, words, 1);
    return true;
}

bool wrapper_add(struct parser *p, struct simple_command command)
{
    struct script *script = p->script;
    if (script->count == PARSER_MAX_COMMANDS)
        return parser_refuse(p, "has too many commands in it");
    const size_t index = script->count;
    if (!ARENA_PUSH(p->arena, script->commands, script->count, p->err))
        return false;
    command.unwrapped = is_bare_shell(&command);
    script->commands[index] = command;
    if (command.words.count == 0)
        return true;

    const struct exec_context *outside = p->exec_context;
    p->exec_context = command.exec_context;
    if (command.unwrapped ? !unwrap(p, command.words.items[2].text) : !add_inner(p, command.words))
        return false;
    p->exec_context = outside;
    script->commands[index].inner = script->count - index - 1;
    for (size_t i = index + 1; i < script->count && !command.unwrapped; i++)
        script->commands[i].verbatim = true;
    return true;
}

// NOLINTEND(misc-no-recursion)
