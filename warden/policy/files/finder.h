/* finder - what the files behind file_use.h share.
 *
 * A false result is always a lack of memory. What is not understood goes to finder_give_up().
 */
#pragma once
#include "warden/policy/files/file_use.h"
#include "warden/policy/files/form.h"

/* Once arguments_expand() has made every word WORD_LITERAL, `expands` says what is still open:
 * EXPANDS_GLOB, EXPANDS_VARIABLE for one value of a loop or of braces, EXPANDS_OTHER for any
 * text, and: */
enum {
    EXPANDS_TREE = 1 << 8,   /* any file under this folder */
    EXPANDS_FILTER = 1 << 9, /* a glob that a program matches, so that * takes a first dot too */
    EXPANDS_SPLIT = 1 << 10, /* a file's name that is split into words */
};

struct finder {
    struct arena *arena;
    struct error *err;
    struct file_tables tables;
    size_t bytes, flag_lookups; /* spent on the whole command */

    const struct simple_command *simple;
    struct file_uses *out;
    struct words folders;       /* any of them may be the current one */
    struct words input, output; /* the names of files on standard input and output, if it is that */
    size_t depth;               /* of programs that run programs */
};

static inline bool finder_give_up(struct finder *f)
{
    f->out->is_complete = false;
    return true;
}

/* paths.c */
bool paths_spend(struct finder *f, size_t bytes); /* false, having given up, past the cap */
MUST_CHECK bool paths_add(struct finder *f, struct word word, enum role role);
/* For a program of which nothing is known: any argument may be a file. Gives up. */
MUST_CHECK bool paths_guess(struct finder *f, struct words words);
MUST_CHECK bool paths_change_folder(struct finder *f, struct word folder);
/* Adds what a search of `roots` for names like `filter` may come up with. */
MUST_CHECK bool paths_add_found(struct finder *f, struct words roots, struct str filter,
                                struct words *found);

/* arguments.c */
MUST_CHECK bool arguments_expand(struct finder *f, struct words words, struct words *out);
MUST_CHECK bool arguments_expand_braces(struct finder *f, struct word word, struct words *out);
/* Puts `found` where the placeholder stands among the words. */
MUST_CHECK bool arguments_fill(struct finder *f, struct words words, struct str placeholder,
                               struct words found, struct words *out);
bool arguments_may_be_flag(const struct word *word); /* though it does not look like one */

/* program.c. The words are expanded, and the first is the program. */
MUST_CHECK bool program_find_files(struct finder *f, struct words words);
bool program_ignores_variable(const struct word *assignment);

/* find.c */
MUST_CHECK bool find_find_files(struct finder *f, struct words words);
