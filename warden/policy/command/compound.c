/* Compound commands. All of them are opaque, and are read for the commands inside. */
#include "warden/policy/command/parser.h"

#include <ctype.h>

static bool expect_keyword(struct parser *p, const char *keyword)
{
    return parser_accept_keyword(p, keyword) || parser_expected(p, keyword);
}

static bool read_body(struct parser *p)
{
    bool empty = false;
    return grammar_list(p, &empty) && (!empty || parser_expected(p, "a command"));
}

static bool skip_word(struct parser *p)
{
    struct word word = {0};
    if (!lexer_word(p, AS_ARGUMENT, &word))
        return false;
    parser_skip_blanks(p);
    return true;
}

/* "((a))" is two subshells to a POSIX shell and arithmetic to bash. The first shows more. */
static bool read_subshell(struct parser *p, __attribute__((unused)) struct exec_context *own)
{
    const struct parser saved = *p;
    const size_t listed = p->script->count;
    const bool doubled = parser_sees(p, "(");
    if (doubled)
        parser_note_unclear(p);
    if (read_body(p) && (parser_accept(p, ")") || parser_expected(p, "a closing )"))) {
        if (doubled && p->in.pending_count > saved.in.pending_count)
            return parser_refuse(p, "has << inside ((...)), which shells read in different ways");
        return true;
    }
    p->script->count = listed;
    return doubled && parser_rewind(p, &saved) && parser_accept(p, "(") &&
           expansion_skip_arithmetic(p);
}

static bool read_group(struct parser *p, __attribute__((unused)) struct exec_context *own)
{
    return read_body(p) && expect_keyword(p, "}");
}

static bool read_if(struct parser *p, __attribute__((unused)) struct exec_context *own)
{
    do {
        if (!read_body(p) || !expect_keyword(p, "then") || !read_body(p))
            return false;
    } while (parser_accept_keyword(p, "elif"));
    if (parser_accept_keyword(p, "else") && !read_body(p))
        return false;
    return expect_keyword(p, "fi");
}

static bool read_while(struct parser *p, struct exec_context *own)
{
    own->repeats = true;
    return read_body(p) && expect_keyword(p, "do") && read_body(p) && expect_keyword(p, "done");
}

static bool has_lower_case(struct str name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (islower((unsigned char)name.ptr[i]))
            return true;
    }
    return false;
}

static bool read_for_head(struct parser *p, struct exec_context *own)
{
    parser_skip_blanks(p);
    if (parser_accept(p, "(("))
        return expansion_skip_arithmetic(p);

    struct word name = {0};
    if (!lexer_word(p, AS_ARGUMENT, &name) || !grammar_skip_lines(p))
        return false;
    /* "for PATH in ..." does what a PATH=... prefix does. */
    if (!has_lower_case(name.text) && !words_add(p->arena, &own->env, name, p->err))
        return false;
    /* To zsh, "path" is PATH. */
    if (shell_find_loop(own, name.text) || str_is_among(name.text, "path cdpath fpath"))
        parser_note_unclear(p);
    if (!parser_accept_keyword(p, "in"))
        return true;
    for (parser_skip_blanks(p); parser_at_word(p); parser_skip_blanks(p)) {
        struct word value = {0};
        if (!lexer_word(p, AS_ARGUMENT, &value) ||
            !words_add(p->arena, &own->loop_values, value, p->err))
            return false;
    }
    own->loop_name = name.text;
    return true;
}

static bool read_for(struct parser *p, struct exec_context *own)
{
    own->repeats = true;
    if (!read_for_head(p, own))
        return false;
    parser_skip_blanks(p);
    parser_accept(p, ";");
    if (!grammar_skip_lines(p))
        return false;
    if (parser_accept_keyword(p, "{"))
        return read_group(p, own);
    return expect_keyword(p, "do") && read_body(p) && expect_keyword(p, "done");
}

static bool read_case(struct parser *p, __attribute__((unused)) struct exec_context *own)
{
    parser_note_unclear(p); /* it may have redirects and no command */
    if (!skip_word(p) || !grammar_skip_lines(p) || !expect_keyword(p, "in"))
        return false;
    do {
        if (!grammar_skip_lines(p))
            return false;
        if (parser_sees_keyword(p, "esac"))
            break;
        parser_accept(p, "(");
        do {
            if (!skip_word(p))
                return false;
        } while (parser_accept(p, "|"));
        if (!parser_accept(p, ")"))
            return parser_expected(p, "a ) after the pattern");
        bool empty = false;
        if (!grammar_list(p, &empty))
            return false;
    } while (parser_accept(p, ";;&") || parser_accept(p, ";;") || parser_accept(p, ";&"));
    return expect_keyword(p, "esac");
}

/* Bash's [[ ... ]]. A POSIX shell takes "[[" for a program, what follows each "||" or "|" for
 * another and ">" for a redirect, so they are listed as that. */
static bool read_test(struct parser *p, struct exec_context *own)
{
    struct simple_command command = {.exec_context = own};
    struct word word = {.text = STR("[[")};
    if (!words_add(p->arena, &command.words, word, p->err))
        return false;
    while (!parser_accept_keyword(p, "]]")) {
        bool ok = true;
        if (redirect_ahead(p)) {
            ok = redirect_read(p, own);
        } else if (command.words.count == 0 && parser_accept_keyword(p, "!")) {
            continue;
        } else if (parser_at_word(p)) {
            const bool assigns = command.words.count == 0 && parser_at_assignment(p);
            ok = lexer_word(p, AS_ARGUMENT, &word) &&
                 words_add(p->arena, assigns ? &own->env : &command.words, word, p->err);
        } else if (parser_accept(p, "&&") || parser_accept(p, "||") || parser_accept(p, "|") ||
                   parser_sees(p, "\n")) {
            ok = grammar_skip_lines(p) && wrapper_add(p, command);
            command.words = (struct words){0};
        } else if (!parser_accept(p, "(") && !parser_accept(p, ")")) {
            return parser_expected(p, "a closing ]]");
        }
        if (!ok)
            return false;
    }
    return wrapper_add(p, command);
}

static const struct form {
    const char *opener, *name;
    bool (*read)(struct parser *p, struct exec_context *own);
} forms[] = {
    {"(", "a subshell", read_subshell}, {"{", "a group", read_group},
    {"if", "an if", read_if},           {"case", "a case", read_case},
    {"while", "a loop", read_while},    {"until", "a loop", read_while},
    {"for", "a loop", read_for},        {"select", "a loop", read_for},
    {"[[", "a [[ test", read_test},
};

static const struct form *accept_opener(struct parser *p)
{
    parser_skip_blanks(p);
    if (parser_accept(p, forms[0].opener))
        return &forms[0];
    for (size_t i = 1; i < ARRAY_LEN(forms); i++) {
        if (parser_accept_keyword(p, forms[i].opener))
            return &forms[i];
    }
    return NULL;
}

bool compound_ahead(struct parser *p)
{
    struct parser ahead = *p;
    return accept_opener(&ahead) != NULL;
}

bool compound_read(struct parser *p)
{
    const struct form *form = accept_opener(p);
    REQUIRE(form);
    parser_opaque(p, form->name);

    struct exec_context *own = ARENA_NEW(p->arena, struct exec_context, 1, p->err);
    if (!own)
        return false;
    own->outer = p->exec_context;
    own->is_compound = true;
    p->exec_context = own;
    if (!form->read(p, own))
        return false;
    p->exec_context = own->outer;

    while (redirect_ahead(p)) {
        if (!redirect_read(p, own))
            return false;
    }
    return true;
}
