/* shell - find the simple commands in POSIX shell syntax.
 *
 * A script is plain if its commands can run with no shell, and opaque otherwise. The commands of an
 * opaque script are listed too, wherever they stand, with as much of their words as is known.
 *
 * Trust:   text is hostile, so nesting, words, commands and the bytes read are capped.
 * Memory:  everything lives in the arena.
 * Errors:  ERR_INVALID for a syntax error, a cap, or text that shells split in different ways.
 */
#pragma once
#include "common/arena.h"

enum word_kind {
    WORD_LITERAL,
    WORD_UNKNOWN,   /* becomes any number of words when it runs */
    WORD_SEPARATOR, /* the "--" that ends the flags of a program with a table */
    WORD_IMPLIED,   /* need not be written: the "pod" of "kubectl logs pod/x" */
};

/* What makes a word unknown. */
enum {
    EXPANDS_GLOB = 1,
    EXPANDS_BRACES = 2,
    EXPANDS_HOME = 4, /* a ~ at its start */
    EXPANDS_VARIABLE = 8,
    EXPANDS_PIPE = 16, /* <(...) or >(...) */
    EXPANDS_OTHER = 32,
    EXPANDS_QUOTES = 64, /* besides, some of it was quoted */
};

struct word {
    enum word_kind kind;
    unsigned expands;
    struct str text;   /* without its quotes; expansions stand as they were written */
    size_t head, tail; /* WORD_UNKNOWN: the text is literal before `head`, and from `tail` on */
};

struct words {
    struct word *items;
    size_t count;
};

enum redirect_mode { REDIRECT_READ, REDIRECT_WRITE, REDIRECT_APPEND, REDIRECT_COPY };

struct redirect {
    enum redirect_mode mode;
    int fd;
    int from;           /* REDIRECT_COPY */
    struct word target; /* the other modes */
};

/* What a command is given besides its words, by itself and by each construct around it. */
struct exec_context {
    struct words env; /* NAME=value */
    struct redirect *redirects;
    size_t redirect_count;
    const struct exec_context *outer;
    bool has_inline_input; /* a here-document or a here-string */
    bool is_compound, repeats;
    struct str loop_name; /* of "for NAME in VALUES" */
    struct words loop_values;
};

enum shell_operator {
    SHELL_OPERATOR_ALWAYS,
    SHELL_OPERATOR_SUCCESS,
    SHELL_OPERATOR_FAILURE,
    SHELL_OPERATOR_PIPE
};

struct simple_command {
    enum shell_operator op; /* to the command before it */
    struct words words;
    const struct exec_context *exec_context;
    bool unwrapped; /* a bare "sh -c": only the commands inside are judged and run */
    bool verbatim;  /* it stands inside a wrapper that was not unwrapped */
    size_t inner;   /* how many of the following commands are inside this one */
};

struct script {
    struct simple_command *commands;
    size_t count;
    const char *opaque;   /* the first thing that made it so ("a glob"), or NULL */
    bool is_out_of_order; /* by a substitution or a "!": `op` may be about another command */
    /* Something besides its commands may change the shell or show a variable: arithmetic, a
     * function, $TOKEN. `unclear_at` commands were listed before the first such thing. */
    bool is_unclear;
    size_t unclear_at;
};

MUST_CHECK bool shell_parse(struct arena *arena, struct str text, struct script *out,
                            struct error *err);

/* Whether a command of this name acts on the shell itself, and means nothing without one. */
bool shell_is_builtin(struct str name);
/* Adds the text in a form that a shell reads as that one word, wherever it stands. */
void shell_add_quoted(struct buf *out, struct str text);

/* After a "$": the NAME of NAME or {NAME}, or else nothing. Moves `rest` past it. */
struct str shell_take_variable(struct str *rest);
/* The loop of the same shell, from `context` outwards, that sets the variable. Or NULL. */
const struct exec_context *shell_find_loop(const struct exec_context *context, struct str name);

/* What follows the last slash. */
struct str word_base_name(struct str text);
MUST_CHECK bool words_add(struct arena *arena, struct words *words, struct word word,
                          struct error *err);
