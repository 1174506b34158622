/* Expansions are never carried out. They are read to find their end, and the commands in them. */
#include "warden/policy/command/parser.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion): parser_enter() caps the depth

/* An escaped character, an expansion or one plain character. */
static bool skip_piece(struct parser *p, enum quoting quoting)
{
    const char c = parser_peek(p);
    bool found = false;
    if ((c == '$' || c == '`') && !expansion_skip(p, quoting, &found))
        return false;
    if (!found && parser_take_raw(p) == '\\')
        parser_take_raw(p);
    return true;
}

static bool skip_double_quoted(struct parser *p)
{
    while (!parser_accept(p, "\"")) {
        if (parser_peek(p) == '\0')
            return parser_expected(p, "a closing \"");
        if (!skip_piece(p, DOUBLE_QUOTED))
            return false;
    }
    return true;
}

/* Inside "${...}", whether single quotes quote depends on the shell and on the operator. They may
 * hold only what ends in the same place either way. So may $'...' anywhere. */
static bool skip_single_quoted(struct parser *p, const char *disputed)
{
    for (char c; (c = parser_take_raw(p)) != '\'';) {
        if (c == '\0')
            return parser_expected(p, "a closing '");
        const bool escapes_end = c == '\\' && str_starts(str_skip(p->in.text, p->in.at), STR("'"));
        if (strchr(disputed, c) && (c != '\\' || escapes_end))
            return parser_refuse(p, "has quotes inside ${...} that shells read in different ways");
    }
    return true;
}

static bool skip_parameter(struct parser *p, enum quoting quoting)
{
    if (!parser_enter(p))
        return false;
    while (!parser_accept(p, "}")) {
        bool ok = false;
        if (parser_peek(p) == '\0')
            return parser_expected(p, "a closing }");
        if (parser_accept(p, "\""))
            ok = skip_double_quoted(p);
        else if (quoting == UNQUOTED && parser_accept(p, "$'"))
            ok = skip_single_quoted(p, "\\");
        else if (parser_accept(p, "'"))
            ok = skip_single_quoted(p, quoting == DOUBLE_QUOTED ? "\"`({}\\" : "");
        else if (quoting == UNQUOTED && (parser_accept(p, "<(") || parser_accept(p, ">(")))
            ok = expansion_skip_commands(p);
        else
            ok = skip_piece(p, quoting);
        if (!ok)
            return false;
    }
    p->depth--;
    return true;
}

static bool skip_backquoted(struct parser *p, enum quoting quoting)
{
    const char *escapable = quoting == DOUBLE_QUOTED ? "$`\\\"" : "$`\\";
    CLEANUP(buf_release) struct buf inner = buf_with_limit(PARSER_MAX_BYTES);
    while (!parser_accept(p, "`")) {
        char c = parser_take_raw(p);
        if (c == '\0')
            return parser_expected(p, "a closing `");
        if (c == '\\' && p->in.at < p->in.text.len && strchr(escapable, p->in.text.ptr[p->in.at]))
            c = parser_take_raw(p);
        buf_add_byte(&inner, c);
    }
    struct str text = {0};
    parser_opaque(p, "a substitution");
    p->script->is_out_of_order = true;
    return arena_copy_buf(p->arena, &inner, &text, p->err) && grammar_script(p, text);
}

bool expansion_skip_commands(struct parser *p)
{
    struct cursor outside = p->in;
    p->in.pending = NULL;
    p->in.pending_count = 0;
    parser_opaque(p, "a substitution");
    p->script->is_out_of_order = true;

    bool empty = false;
    p->substitutions++;
    if (!grammar_list(p, &empty))
        return false;
    p->substitutions--;
    if (!parser_accept(p, ")"))
        return parser_expected(p, "a closing )");
    if (p->in.pending_count > 0)
        return parser_refuse(p, "has a here-document that does not end inside its substitution");
    outside.at = p->in.at;
    p->in = outside;
    return true;
}

bool expansion_skip_arithmetic(struct parser *p)
{
    parser_unclear(p, "arithmetic");
    if (!parser_enter(p))
        return false;
    for (size_t open = 0; open > 0 || !parser_accept(p, "))");) {
        const char c = parser_peek(p);
        if (c == '\0' || (c == ')' && open == 0))
            return parser_expected(p, "a closing ))");
        if (c == '(')
            open++;
        if (c == ')')
            open--;
        if (!skip_piece(p, DOUBLE_QUOTED))
            return false;
    }
    p->depth--;
    return true;
}

/* "$((" starts arithmetic or, failing that, a substitution that starts with a subshell. */
static bool skip_bracketed(struct parser *p)
{
    const struct parser saved = *p;
    if (parser_accept(p, "(")) {
        if (expansion_skip_arithmetic(p))
            return true;
        if (!parser_rewind(p, &saved))
            return false;
    }
    return expansion_skip_commands(p);
}

/* After the "$": whether the value is no secret, and using it changes nothing. */
static bool is_harmless_variable(const struct parser *p)
{
    struct str rest = str_skip(p->in.text, p->in.at);
    const struct str name = shell_take_variable(&rest);
    if (name.len == 0)
        return str_starts(rest, STR("?")) || str_starts(rest, STR("$"));
    return !str_starts(rest, STR("\\\n")) && !str_starts(rest, STR("[")) &&
           (str_is_among(name, "HOME LANG PATH PWD SHELL USER VIRTUAL_ENV") ||
            shell_find_loop(p->exec_context, name));
}

bool expansion_skip(struct parser *p, enum quoting quoting, bool *found)
{
    *found = true;
    if (parser_accept(p, "`"))
        return skip_backquoted(p, quoting);
    if (parser_accept(p, "$("))
        return skip_bracketed(p);

    const size_t dollar = p->in.at++;
    const char c = parser_peek(p);
    if (c == '\0' || (!parser_is_name_byte(c) && !strchr("{[@*#?-$!", c))) {
        p->in.at = dollar;
        *found = false;
        return true;
    }
    parser_opaque(p, "a variable");
    if (!p->script->is_unclear && !is_harmless_variable(p))
        parser_note_unclear(p);
    p->in.at++;
    if (c == '{')
        return skip_parameter(p, quoting);
    while (parser_is_name_byte(c) && parser_is_name_byte(parser_peek(p)))
        p->in.at++;
    return true;
}

// NOLINTEND(misc-no-recursion)

bool expansion_skip_body(struct parser *p, struct str body)
{
    const struct cursor outside = p->in;
    p->in = (struct cursor){.text = body};
    if (!parser_spend(p, body.len))
        return false;
    while (parser_peek(p) != '\0') {
        if (!skip_piece(p, DOUBLE_QUOTED))
            return false;
    }
    p->in = outside;
    return true;
}
