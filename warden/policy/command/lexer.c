/* One word: its quotes come off, and what only a running shell could fill in is marked. */
#include "warden/policy/command/parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NOWHERE SIZE_MAX

struct lexer {
    struct parser *p;
    enum word_place place;
    bool assigns; /* it looks like NAME=value, wherever it stands */
    bool has_quotes;
    size_t variable_end; /* in the text, of the last $NAME */
    struct buf *text;
    struct word word;
    char previous;         /* the last character, if it was unquoted */
    size_t bracket, brace; /* where the first unquoted one stands in the text */
    bool brace_lists;      /* a "," or ".." has followed the brace */
};

/* The text from `start` to its present end is not literal. */
static void mark_unknown(struct lexer *lx, size_t start, unsigned expands, const char *cause)
{
    if (lx->word.kind == WORD_LITERAL || start < lx->word.head)
        lx->word.head = start;
    lx->word.kind = WORD_UNKNOWN;
    lx->word.expands |= expands;
    lx->word.tail = lx->text->len;
    if (cause)
        parser_opaque(lx->p, cause);
}

/* Copies the expansion that has just been read past, from `from` in the input. */
static void keep_expansion(struct lexer *lx, size_t from, unsigned expands)
{
    const size_t start = lx->text->len;
    buf_add(lx->text, str_slice(lx->p->in.text, from, lx->p->in.at));
    mark_unknown(lx, start, expands, NULL);
    if (expands == EXPANDS_VARIABLE && lx->p->in.text.ptr[lx->p->in.at - 1] != '}')
        lx->variable_end = lx->text->len;
}

static bool read_expansion(struct lexer *lx, enum quoting quoting)
{
    const size_t from = lx->p->in.at;
    const bool is_variable = !parser_sees(lx->p, "$(") && !parser_sees(lx->p, "`");
    bool found = false;
    if (!is_variable && quoting == DOUBLE_QUOTED &&
        !redirect_read_quoted_text(lx->p, lx->text, &found))
        return false;
    if (found)
        return true;
    if (!expansion_skip(lx->p, quoting, &found))
        return false;
    if (found)
        keep_expansion(lx, from, is_variable ? EXPANDS_VARIABLE : EXPANDS_OTHER);
    else
        buf_add_byte(lx->text, parser_take_raw(lx->p));
    return true;
}

static bool read_single_quoted(struct lexer *lx)
{
    for (char c; (c = parser_take_raw(lx->p)) != '\'';) {
        if (c == '\0')
            return parser_expected(lx->p, "a closing '");
        buf_add_byte(lx->text, c);
    }
    return true;
}

static bool read_double_quoted(struct lexer *lx)
{
    struct parser *p = lx->p;
    while (!parser_accept(p, "\"")) {
        const char c = parser_peek(p);
        if (c == '\0')
            return parser_expected(p, "a closing \"");
        if (c == '$' || c == '`') {
            if (!read_expansion(lx, DOUBLE_QUOTED))
                return false;
            continue;
        }
        p->in.at++;
        const bool escapes =
            c == '\\' && p->in.at < p->in.text.len && strchr("$`\"\\", p->in.text.ptr[p->in.at]);
        if (escapes)
            buf_add_byte(lx->text, parser_take_raw(p));
        else
            buf_add_byte(lx->text, c);
    }
    return true;
}

/* After the backslash of \x41 or \101. Any other escape is left for what it is. */
static char read_numeric_escape(struct parser *p)
{
    const struct str rest = str_skip(p->in.text, p->in.at);
    const size_t skip = str_starts(rest, STR("x")) ? 1 : 0;
    char digits[4] = {0};
    for (size_t i = 0; i + skip < 3 && i + skip < rest.len; i++)
        digits[i] = rest.ptr[i + skip];

    char *end = NULL;
    const long value = isxdigit((unsigned char)digits[0]) ? strtol(digits, &end, skip ? 16 : 8) : 0;
    if (value <= 0 || value > 0x7f)
        return '\\';
    p->in.at += skip + (size_t)(end - digits);
    return (char)value;
}

/* Bash's $'...'. Its numbers are decoded so that they cannot hide a name from a deny rule. */
static bool read_dollar_quoted(struct lexer *lx)
{
    struct parser *p = lx->p;
    const size_t start = lx->text->len;
    for (char c; (c = parser_take_raw(p)) != '\'';) {
        const struct str rest = str_skip(p->in.text, p->in.at);
        if (c == '\0')
            return parser_expected(p, "a closing '");
        if (c == '\\' && str_starts(rest, STR("'")))
            return parser_refuse(p, "has \\' inside $'...', which shells read in different ways");
        if (c == '\\' && str_starts(rest, STR("\\")))
            p->in.at++;
        else if (c == '\\')
            c = read_numeric_escape(p);
        buf_add_byte(lx->text, c);
    }
    mark_unknown(lx, start, EXPANDS_OTHER, "$'...' quoting");
    return true;
}

/* Bash's NAME=(a b), after its bracket. */
// NOLINTNEXTLINE(misc-no-recursion): parser_enter() caps the depth
static bool read_array(struct lexer *lx)
{
    struct parser *p = lx->p;
    const size_t from = p->in.at - 1;
    parser_unclear(p, "an array");
    if (!parser_enter(p) || !grammar_skip_lines(p))
        return false;
    while (!parser_accept(p, ")")) {
        struct word item = {0};
        if (!lexer_word(p, AS_ARGUMENT, &item) || !grammar_skip_lines(p))
            return false;
    }
    p->depth--;
    keep_expansion(lx, from, EXPANDS_OTHER);
    return true;
}

static void note_pattern_byte(struct lexer *lx, char c, size_t at)
{
    if (c == '*' || c == '?')
        mark_unknown(lx, at, EXPANDS_GLOB, "a glob");
    else if (c == '[' && lx->bracket == NOWHERE)
        lx->bracket = at;
    else if (c == ']' && lx->bracket != NOWHERE && at > lx->bracket + 1)
        mark_unknown(lx, lx->bracket, EXPANDS_GLOB, "a glob");
    else if (c == '{' && lx->brace == NOWHERE)
        lx->brace = at;
    else if (lx->brace != NOWHERE && (c == ',' || (c == '.' && lx->previous == '.')))
        lx->brace_lists = true;
    else if (c == '}' && lx->brace_lists)
        mark_unknown(lx, lx->brace, EXPANDS_BRACES, "a brace expansion");
}

static void read_unquoted_byte(struct lexer *lx)
{
    const char c = parser_take_raw(lx->p);
    const size_t at = lx->text->len;
    buf_add_byte(lx->text, c);

    const bool starts_value = lx->assigns && (lx->previous == '=' || lx->previous == ':');
    if (c == '~' && (lx->previous == ' ' || starts_value))
        mark_unknown(lx, at, at == 0 ? EXPANDS_HOME : EXPANDS_OTHER, "a ~");
    else if (lx->place == AS_ARGUMENT)
        note_pattern_byte(lx, c, at);
    lx->previous = c;
}

static bool read_piece(struct lexer *lx)
{
    struct parser *p = lx->p;
    const char c = parser_peek(p);
    const size_t from = p->in.at;
    if (!strchr("'\"\\$`<>", c)) {
        read_unquoted_byte(lx);
        return true;
    }
    lx->previous = '\0';
    lx->has_quotes |= c == '\'' || c == '"' || c == '\\';
    if (parser_accept(p, "'"))
        return read_single_quoted(lx);
    if (parser_accept(p, "\""))
        return read_double_quoted(lx);
    if (parser_accept(p, "$'"))
        return read_dollar_quoted(lx);
    if (parser_accept(p, "$\"")) {
        mark_unknown(lx, lx->text->len, EXPANDS_OTHER, "$\"...\" quoting");
        return read_double_quoted(lx);
    }
    if (parser_accept(p, "<(") || parser_accept(p, ">(")) {
        if (!expansion_skip_commands(p))
            return false;
        keep_expansion(lx, from, lx->word.expands ? EXPANDS_OTHER : EXPANDS_PIPE);
        return true;
    }
    if (c != '\\')
        return read_expansion(lx, UNQUOTED);
    if (p->in.at + 1 < p->in.text.len) /* the last character of all stands for itself */
        p->in.at++;
    buf_add_byte(lx->text, parser_take_raw(p));
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): parser_enter() caps the depth
bool lexer_word(struct parser *p, enum word_place place, struct word *out)
{
    parser_skip_blanks(p);
    if (!parser_at_word(p))
        return parser_expected(p, "a word");
    if (++p->words > PARSER_MAX_WORDS)
        return parser_refuse(p, "has too many words");

    CLEANUP(buf_release) struct buf text = buf_with_limit(PARSER_MAX_BYTES);
    struct lexer lx = {.p = p,
                       .place = place,
                       .assigns = parser_at_assignment(p),
                       .text = &text,
                       .previous = ' ',
                       .bracket = NOWHERE,
                       .brace = NOWHERE};
    while (parser_at_word(p)) {
        if (!read_piece(&lx))
            return false;
    }
    if (lx.assigns && lx.previous == '=' && parser_accept(p, "(") && !read_array(&lx))
        return false;
    /* Bash's {NAME}>file sets a variable. */
    if (lx.previous == '}' && (parser_sees(p, "<") || parser_sees(p, ">")))
        parser_note_unclear(p);
    /* Without its quotes, "$a"b would pass for $ab. */
    if (lx.variable_end > 0 && lx.variable_end < text.len &&
        parser_is_name_byte(text.ptr[lx.variable_end]))
        lx.word.expands |= EXPANDS_OTHER;
    if (lx.word.expands && lx.has_quotes)
        lx.word.expands |= EXPANDS_QUOTES;
    *out = lx.word;
    return arena_copy_buf(p->arena, &text, &out->text, p->err);
}
