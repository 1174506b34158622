/* parser - what the files behind shell.h share.
 *
 * Shell syntax has no fixed tokens, so all of them read characters from one cursor. They call each
 * other as the syntax nests, and every such cycle passes through parser_enter().
 */
#pragma once
#include "warden/policy/command/shell.h"

enum {
    PARSER_MAX_DEPTH = 24, /* so many "sh -c" still fit into a message's JSON_MESSAGE_DEPTH */
    PARSER_MAX_WORDS = 10000,
    PARSER_MAX_COMMANDS = 1000,
};
#define PARSER_MAX_BYTES (4 * MIB) /* read in all: some text is read more than once */

struct here_document {
    struct str delimiter;
    bool literal, strip_tabs;
};

struct cursor {
    struct str text;
    size_t at;
    struct here_document *pending; /* their bodies start after the next newline */
    size_t pending_count;
};

struct parser {
    struct arena *arena;
    struct error *err;
    struct script *script;
    struct cursor in;
    const struct exec_context *exec_context;
    size_t depth, words, bytes;
    size_t substitutions; /* how many "$(" are open */
    bool mistaken;        /* the error is one of syntax, so another reading may be tried */
};

/* parser.c. Only parser_take_raw() sees a backslash before a newline. 0 is the end of the text. */
char parser_peek(struct parser *p);
char parser_take_raw(struct parser *p);
bool parser_accept(struct parser *p, const char *text);
bool parser_sees(struct parser *p, const char *text);
bool parser_accept_keyword(struct parser *p, const char *keyword); /* skips blanks before it */
bool parser_sees_keyword(struct parser *p, const char *keyword);
void parser_skip_blanks(struct parser *p); /* and a comment */
bool parser_at_word(struct parser *p);
bool parser_at_assignment(struct parser *p);
bool parser_is_name_byte(char c);
void parser_opaque(struct parser *p, const char *cause);
void parser_note_unclear(struct parser *p);               /* see struct script */
void parser_unclear(struct parser *p, const char *cause); /* and opaque */
MUST_CHECK bool parser_enter(struct parser *p);           /* leave with p->depth-- */
MUST_CHECK bool parser_spend(struct parser *p, size_t bytes);
/* After a failure: true if it was one of syntax, and the parser is back where `saved` was. */
MUST_CHECK bool parser_rewind(struct parser *p, const struct parser *saved);
/* These two yield false. */
bool parser_expected(struct parser *p, const char *what);
bool parser_refuse(struct parser *p, const char *why);

/* lexer.c */
enum word_place { AS_ARGUMENT, AS_ASSIGNMENT };
MUST_CHECK bool lexer_word(struct parser *p, enum word_place place, struct word *out);

/* expansion.c. Each reads past one construct, and lists the commands inside it. */
enum quoting { UNQUOTED, DOUBLE_QUOTED };
/* At a "$" or a backquote. A "$" that starts no expansion is not read, and *found is false. */
MUST_CHECK bool expansion_skip(struct parser *p, enum quoting quoting, bool *found);
MUST_CHECK bool expansion_skip_commands(struct parser *p);              /* after "$(" or "<(" */
MUST_CHECK bool expansion_skip_arithmetic(struct parser *p);            /* after "((" */
MUST_CHECK bool expansion_skip_body(struct parser *p, struct str body); /* of a here-document */

/* redirect.c */
bool redirect_ahead(struct parser *p);
MUST_CHECK bool redirect_read(struct parser *p, struct exec_context *into);
MUST_CHECK bool redirect_read_bodies(struct parser *p); /* after a newline */
/* Reads $(cat <<'END' ... END), if that is next, and adds the text that it stands for. */
MUST_CHECK bool redirect_read_quoted_text(struct parser *p, struct buf *text, bool *found);

/* grammar.c */
MUST_CHECK bool grammar_script(struct parser *p, struct str text); /* a whole other text */
MUST_CHECK bool grammar_list(struct parser *p, bool *empty);       /* up to what closes it */
MUST_CHECK bool grammar_skip_lines(struct parser *p);

/* compound.c */
bool compound_ahead(struct parser *p);
MUST_CHECK bool compound_read(struct parser *p);

/* wrapper.c. Lists the command, and those that it would run in turn. */
MUST_CHECK bool wrapper_add(struct parser *p, struct simple_command command);
