/* Lists, pipelines and simple commands. */
#include "warden/policy/command/parser.h"

bool grammar_skip_lines(struct parser *p)
{
    for (parser_skip_blanks(p); parser_accept(p, "\n"); parser_skip_blanks(p)) {
        if (!redirect_read_bodies(p))
            return false;
    }
    return true;
}

static bool at_list_end(struct parser *p)
{
    static const char *const closers[] = {"then", "else", "elif", "fi", "do",
                                          "done", "esac", "in",   "}"};
    for (size_t i = 0; i < ARRAY_LEN(closers); i++) {
        if (parser_sees_keyword(p, closers[i]))
            return true;
    }
    return parser_peek(p) == '\0' || parser_sees(p, ")") || parser_sees(p, ";;") ||
           parser_sees(p, ";&");
}

/* After the name. */
static bool read_function(struct parser *p)
{
    parser_unclear(p, "a function");
    parser_skip_blanks(p);
    if (parser_accept(p, "(")) {
        parser_skip_blanks(p);
        if (!parser_accept(p, ")"))
            return parser_expected(p, "quotes around the (, or a )");
    }
    if (!grammar_skip_lines(p))
        return false;
    return compound_ahead(p) ? compound_read(p) : parser_expected(p, "the body of the function");
}

static bool read_assignment(struct parser *p, struct exec_context *into)
{
    struct word word = {0};
    if (!lexer_word(p, AS_ASSIGNMENT, &word))
        return false;
    struct str name = {0}, value = {0};
    str_cut(word.text, '=', &name, &value);
    if (str_ends(name, STR("+")))
        parser_opaque(p, "a += assignment");
    return words_add(p->arena, &into->env, word, p->err);
}

static bool read_simple_command(struct parser *p, enum shell_operator op)
{
    struct exec_context *own = ARENA_NEW(p->arena, struct exec_context, 1, p->err);
    if (!own)
        return false;
    own->outer = p->exec_context;

    struct simple_command command = {.op = op, .exec_context = own};
    struct words *words = &command.words;
    size_t pieces = 0;
    bool may_have_ended = false;
    for (; redirect_ahead(p) || parser_at_word(p); pieces++) {
        /* To a POSIX shell "a &>file b" is two commands, and to bash it is one. */
        if (may_have_ended && !redirect_ahead(p))
            return parser_refuse(p, "has words after &>, which shells read in different ways");
        may_have_ended |= pieces > 0 && parser_sees(p, "&>");

        struct word word = {0};
        bool ok = false;
        if (redirect_ahead(p))
            ok = redirect_read(p, own);
        else if (words->count == 0 && parser_at_assignment(p))
            ok = read_assignment(p, own);
        else
            ok = lexer_word(p, AS_ARGUMENT, &word) && words_add(p->arena, words, word, p->err);
        if (!ok)
            return false;
    }
    if (pieces == 0)
        return parser_expected(p, "a command");
    if (pieces == 1 && words->count == 1 && parser_sees(p, "("))
        return read_function(p);
    /* Redirects alone do what they would do around "true", and need a rule as that would. */
    const struct word nothing = {.kind = WORD_LITERAL, .text = STR("true")};
    if (words->count == 0 && own->env.count > 0)
        parser_opaque(p, "an assignment without a command");
    else if (words->count == 0 && !words_add(p->arena, words, nothing, p->err))
        return false;
    return wrapper_add(p, command);
}

/* Bash's "time" before a simple command is left to the program of that name. */
static void skip_time(struct parser *p)
{
    struct parser ahead = *p;
    if (!parser_accept_keyword(&ahead, "time"))
        return;
    parser_accept_keyword(&ahead, "-p");
    if (compound_ahead(&ahead))
        p->in.at = ahead.in.at;
}

static bool read_command(struct parser *p, enum shell_operator op)
{
    skip_time(p);
    if (compound_ahead(p))
        return compound_read(p);
    if (parser_accept_keyword(p, "function")) {
        struct word name = {0};
        return lexer_word(p, AS_ARGUMENT, &name) && read_function(p);
    }
    if (at_list_end(p) || parser_sees_keyword(p, "!"))
        return parser_expected(p, "a command");
    return read_simple_command(p, op);
}

static bool read_pipeline(struct parser *p, enum shell_operator op)
{
    while (parser_accept_keyword(p, "!")) {
        parser_opaque(p, "a !");
        p->script->is_out_of_order = true;
    }
    for (;; op = SHELL_OPERATOR_PIPE) {
        if (!read_command(p, op))
            return false;
        parser_skip_blanks(p);
        if (parser_sees(p, "||") || !parser_accept(p, "|"))
            return true;
        if (parser_accept(p, "&"))
            parser_opaque(p, "a |& pipe");
        if (!grammar_skip_lines(p))
            return false;
    }
}

static bool read_and_or(struct parser *p)
{
    for (enum shell_operator op = SHELL_OPERATOR_ALWAYS; read_pipeline(p, op);) {
        if (parser_accept(p, "&&"))
            op = SHELL_OPERATOR_SUCCESS;
        else if (parser_accept(p, "||"))
            op = SHELL_OPERATOR_FAILURE;
        else
            return true;
        if (!grammar_skip_lines(p))
            return false;
    }
    return false;
}

bool grammar_list(struct parser *p, bool *empty)
{
    *empty = true;
    if (!parser_enter(p) || !grammar_skip_lines(p))
        return false;
    while (!at_list_end(p)) {
        *empty = false;
        if (!read_and_or(p))
            return false;
        if (at_list_end(p))
            break;
        if (parser_accept(p, "&"))
            parser_opaque(p, "a command in the background");
        else if (!parser_accept(p, ";") && parser_peek(p) != '\n')
            return parser_expected(p, "the end of the command");
        if (!grammar_skip_lines(p))
            return false;
    }
    p->depth--;
    return true;
}

bool grammar_script(struct parser *p, struct str text)
{
    const struct cursor outside = p->in;
    p->in = (struct cursor){.text = text};
    bool empty = false;
    if (!parser_spend(p, text.len) || !grammar_list(p, &empty))
        return false;
    if (parser_peek(p) != '\0')
        return parser_expected(p, "a command");
    p->in = outside;
    return true;
}
