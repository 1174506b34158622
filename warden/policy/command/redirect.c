/* Redirects, here-documents among them. */
#include "warden/policy/command/parser.h"

#include <string.h>

enum { NO_FD = -1, HIGH_FD = 3 };

/* Shells disagree on whether a number of several digits is a descriptor. */
static int read_fd(struct parser *p)
{
    int fd = NO_FD;
    for (char c; (c = parser_peek(p)) >= '0' && c <= '9'; p->in.at++)
        fd = fd == NO_FD && c < '0' + HIGH_FD ? c - '0' : HIGH_FD;
    return fd;
}

bool redirect_ahead(struct parser *p)
{
    parser_skip_blanks(p);
    struct parser ahead = *p;
    if (parser_sees(&ahead, "&>"))
        return true;
    read_fd(&ahead);
    return (parser_sees(&ahead, "<") || parser_sees(&ahead, ">")) && !parser_at_word(&ahead);
}

static bool has_quotes(struct str written)
{
    for (size_t i = 0; i < written.len; i++) {
        if (strchr("'\"\\", written.ptr[i]) && !str_starts(str_skip(written, i), STR("\\\n")))
            return true;
    }
    return false;
}

static bool read_here_document(struct parser *p)
{
    parser_opaque(p, "a here-document");
    const bool strip_tabs = parser_accept(p, "-");
    parser_skip_blanks(p);
    const size_t from = p->in.at;
    struct word delimiter = {0};
    if (!lexer_word(p, AS_ASSIGNMENT, &delimiter))
        return false;
    if (delimiter.kind != WORD_LITERAL || str_has(delimiter.text, '\n'))
        return parser_refuse(p, "has a here-document whose delimiter is not plain text");

    struct here_document *slot = ARENA_PUSH(p->arena, p->in.pending, p->in.pending_count, p->err);
    if (!slot)
        return false;
    *slot = (struct here_document){delimiter.text,
                                   has_quotes(str_slice(p->in.text, from, p->in.at)), strip_tabs};
    return true;
}

/* What follows ">&" or "<&" is a descriptor, a "-" or, to bash, a file. */
static void settle_copy(struct parser *p, struct redirect *redirect)
{
    const struct str text = redirect->target.text;
    int64_t from = 0;
    const bool number = str_to_int(text, &from);
    if (number || str_is(text, "-"))
        redirect->mode = REDIRECT_COPY;
    if (number && text.len == 1 && from < HIGH_FD)
        redirect->from = (int)from;
    else
        parser_opaque(p, "a redirect of a descriptor that is not 0, 1 or 2");
}

bool redirect_read(struct parser *p, struct exec_context *into)
{
    static const struct {
        const char *text;
        enum redirect_mode mode;
        int fd;
        const char *opaque;
    } forms[] = {
        {"&>>", REDIRECT_APPEND, 1, "a &> redirect"},
        {"&>", REDIRECT_WRITE, 1, "a &> redirect"},
        {"<>", REDIRECT_WRITE, 0, "a <> redirect"},
        {"<&", REDIRECT_READ, 0, NULL},
        {">&", REDIRECT_WRITE, 1, NULL},
        {">>", REDIRECT_APPEND, 1, NULL},
        {">|", REDIRECT_WRITE, 1, NULL},
        {">", REDIRECT_WRITE, 1, NULL},
        {"<", REDIRECT_READ, 0, NULL},
    };
    const int fd = read_fd(p);
    if (fd == HIGH_FD)
        parser_opaque(p, "a redirect of a descriptor that is not 0, 1 or 2");

    struct word target = {0};
    into->has_inline_input |= parser_sees(p, "<<");
    if (parser_accept(p, "<<<")) {
        parser_opaque(p, "a here-string");
        return lexer_word(p, AS_ARGUMENT, &target);
    }
    if (parser_accept(p, "<<"))
        return read_here_document(p);

    size_t i = 0;
    while (!parser_accept(p, forms[i].text))
        REQUIRE(++i < ARRAY_LEN(forms));
    if (forms[i].opaque)
        parser_opaque(p, forms[i].opaque);
    const bool copies = forms[i].text[1] == '&';
    if (!copies && redirect_ahead(p))
        return parser_expected(p, "a file");
    if (!lexer_word(p, AS_ARGUMENT, &target))
        return false;

    struct redirect *slot = ARENA_PUSH(p->arena, into->redirects, into->redirect_count, p->err);
    if (!slot)
        return false;
    *slot = (struct redirect){
        .mode = forms[i].mode, .fd = fd == NO_FD ? forms[i].fd : fd, .target = target};
    if (copies)
        settle_copy(p, slot);
    return true;
}

/* Reads a line of a body and its newline. *joined says that a backslash carried it on. */
static void read_line(struct parser *p, const struct here_document *document, struct buf *line,
                      bool *joined)
{
    *joined = false;
    buf_clear(line);
    for (char c; (c = parser_take_raw(p)) != '\0' && c != '\n';) {
        if (c == '\t' && document->strip_tabs && line->len == 0)
            continue;
        if (c == '\\' && !document->literal) {
            c = parser_take_raw(p);
            if (c == '\n') {
                *joined = true;
                continue;
            }
            buf_add_byte(line, '\\');
        }
        buf_add_byte(line, c);
    }
}

static bool read_body(struct parser *p, const struct here_document *document, struct str *body)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(PARSER_MAX_BYTES);
    const size_t start = p->in.at;
    size_t end = start;
    while (p->in.at < p->in.text.len) {
        bool joined = false;
        struct str text = {0};
        read_line(p, document, &line, &joined);
        if (!buf_finish(&line, &text, p->err))
            return false;
        if (str_equal(text, document->delimiter)) {
            if (joined)
                return parser_refuse(p, "has a here-document that shells end in different places");
            break;
        }
        /* To bash, "END)" ends both the document and the substitution. */
        if (p->substitutions > 0 && str_starts(text, document->delimiter) && str_has(text, ')'))
            return parser_refuse(p, "has a here-document that shells end in different places");
        end = p->in.at;
    }
    *body = str_slice(p->in.text, start, end);
    return document->literal || expansion_skip_body(p, *body);
}

bool redirect_read_bodies(struct parser *p)
{
    for (size_t i = 0; i < p->in.pending_count; i++) {
        struct str body;
        if (!read_body(p, &p->in.pending[i], &body))
            return false;
    }
    p->in.pending = NULL;
    p->in.pending_count = 0;
    return true;
}

/* After "<<": 'END' or "END", and the end of the line. Nothing if anything else is there. */
static struct str take_quoted_delimiter(struct parser *p)
{
    parser_skip_blanks(p);
    const char quote = parser_take_raw(p);
    struct str delimiter = {0}, rest = {0};
    if ((quote != '\'' && quote != '"') ||
        !str_cut(str_skip(p->in.text, p->in.at), quote, &delimiter, &rest) ||
        !str_is_name(delimiter, "_-", delimiter.len) || !str_starts(rest, STR("\n")))
        return STR("");
    p->in.at += delimiter.len + 2;
    return delimiter;
}

bool redirect_read_quoted_text(struct parser *p, struct buf *text, bool *found)
{
    struct parser ahead = *p;
    *found = false;
    if (p->in.pending_count > 0 || !parser_accept(&ahead, "$(") ||
        !parser_accept_keyword(&ahead, "cat"))
        return true;
    parser_skip_blanks(&ahead);
    if (!parser_accept(&ahead, "<<"))
        return true;
    const struct here_document document = {take_quoted_delimiter(&ahead), .literal = true};
    struct str body = {0};
    if (document.delimiter.len == 0)
        return true;
    ahead.substitutions++;
    if (!read_body(&ahead, &document, &body) || !parser_spend(p, body.len))
        return false;
    while (parser_accept(&ahead, " ") || parser_accept(&ahead, "\t") || parser_accept(&ahead, "\n"))
        continue;
    *found = parser_accept(&ahead, ")");
    if (!*found)
        return true;
    while (str_ends(body, STR("\n")))
        body.len--;
    buf_add(text, body);
    p->in.at = ahead.in.at;
    return true;
}
