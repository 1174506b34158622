#include "warden/policy/command/parser.h"

#include "common/text.h"

#include <string.h>

char parser_peek(struct parser *p)
{
    struct cursor *in = &p->in;
    while (in->at + 1 < in->text.len && in->text.ptr[in->at] == '\\' &&
           in->text.ptr[in->at + 1] == '\n')
        in->at += 2;
    if (in->at >= in->text.len)
        return '\0';
    return in->text.ptr[in->at];
}

char parser_take_raw(struct parser *p)
{
    if (p->in.at >= p->in.text.len)
        return '\0';
    return p->in.text.ptr[p->in.at++];
}

bool parser_accept(struct parser *p, const char *text)
{
    parser_peek(p);
    const size_t start = p->in.at;
    for (; *text; text++, p->in.at++) {
        if (parser_peek(p) != *text) {
            p->in.at = start;
            return false;
        }
    }
    return true;
}

bool parser_sees(struct parser *p, const char *text)
{
    parser_peek(p);
    struct parser ahead = *p;
    return parser_accept(&ahead, text);
}

bool parser_accept_keyword(struct parser *p, const char *keyword)
{
    parser_skip_blanks(p);
    const size_t start = p->in.at;
    if (parser_accept(p, keyword) && !parser_at_word(p))
        return true;
    p->in.at = start;
    return false;
}

bool parser_sees_keyword(struct parser *p, const char *keyword)
{
    parser_skip_blanks(p);
    struct parser ahead = *p;
    return parser_accept_keyword(&ahead, keyword);
}

void parser_skip_blanks(struct parser *p)
{
    while (parser_peek(p) == ' ' || parser_peek(p) == '\t')
        p->in.at++;
    if (parser_peek(p) != '#')
        return;
    while (p->in.at < p->in.text.len && p->in.text.ptr[p->in.at] != '\n')
        p->in.at++;
}

bool parser_at_word(struct parser *p)
{
    const char c = parser_peek(p);
    if (c == '<' || c == '>')
        return parser_sees(p, "<(") || parser_sees(p, ">(");
    return c != '\0' && !strchr(" \t\n;&|()", c);
}

bool parser_is_name_byte(char c)
{
    return str_is_name((struct str){&c, 1}, "_", 1);
}

bool parser_at_assignment(struct parser *p)
{
    struct parser ahead = *p;
    const char first = parser_peek(&ahead);
    if (!parser_is_name_byte(first) || (first >= '0' && first <= '9'))
        return false;
    while (parser_is_name_byte(parser_peek(&ahead)))
        ahead.in.at++;
    return parser_sees(&ahead, "=") || parser_sees(&ahead, "+=");
}

void parser_opaque(struct parser *p, const char *cause)
{
    if (!p->script->opaque)
        p->script->opaque = cause;
}

void parser_note_unclear(struct parser *p)
{
    if (!p->script->is_unclear)
        p->script->unclear_at = p->script->count;
    p->script->is_unclear = true;
}

void parser_unclear(struct parser *p, const char *cause)
{
    parser_opaque(p, cause);
    parser_note_unclear(p);
}

bool parser_enter(struct parser *p)
{
    return p->depth++ <= PARSER_MAX_DEPTH || parser_refuse(p, "is nested too deeply");
}

bool parser_spend(struct parser *p, size_t bytes)
{
    p->bytes += bytes;
    return p->bytes <= PARSER_MAX_BYTES || parser_refuse(p, "is too long for how it is nested");
}

bool parser_rewind(struct parser *p, const struct parser *saved)
{
    if (!p->mistaken)
        return false;
    p->mistaken = false;
    p->in = saved->in;
    p->exec_context = saved->exec_context;
    p->depth = saved->depth;
    p->substitutions = saved->substitutions;
    return parser_spend(p, p->in.text.len - p->in.at);
}

bool parser_expected(struct parser *p, const char *what)
{
    p->mistaken = true;
    if (parser_peek(p) == '\0')
        return fail(p->err, ERR_INVALID, "shell syntax error: expected %s before the end", what);
    const struct str here = text_prefix(str_skip(p->in.text, p->in.at), 20);
    return fail(p->err, ERR_INVALID, "shell syntax error: expected %s at \"%.*s\"", what,
                STR_ARG(here));
}

bool parser_refuse(struct parser *p, const char *why)
{
    return fail(p->err, ERR_INVALID, "the command %s", why);
}
