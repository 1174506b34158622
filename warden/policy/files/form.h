/* form - what a program does with its arguments: the keys `files` and `flag_files` of its table.
 *
 * docs/commands.md has the format.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/regex.h"
#include "warden/policy/command/table.h"

/* What an operand or a flag's value is to the program. */
enum role {
    ROLE_TEXT,
    ROLE_UNKNOWN,
    ROLE_NAME,     /* a file whose contents it does not show */
    ROLE_READ,     /* a file whose contents it shows */
    ROLE_SEARCH,   /* the same, for a program that is meant to go through whole folders */
    ROLE_REVISION, /* git's: a pattern of paths, which may follow a colon */
    ROLE_FILTER,   /* a pattern that picks the files of a search */
    ROLE_WRITE,
    ROLE_DESTINATION,   /* cp's last operand: a file, or a folder for the first */
    ROLE_FOLDER,        /* the current folder for the other arguments */
    ROLE_SCRIPT,        /* a shell's, whose commands the parser has listed */
    ROLE_COMMAND,       /* this operand and the rest are a command */
    ROLE_INPUT_COMMAND, /* the same, and it gets further words from standard input */
    ROLE_PLACEHOLDER,   /* where it gets them */
};

struct argument {
    enum role role;
    const struct regex *shape; /* or NULL. Text of another shape may do anything */
};

/* In the order in which one overrides another. */
enum prints { PRINTS_UNSAID, PRINTS_LINES, PRINTS_NAMES, PRINTS_TEXT };

/* Of a level, or what a flag changes about that. */
struct form {
    struct argument *operands; /* the last stands for all further ones */
    size_t operand_count;
    struct argument value; /* of a flag */
    enum { KNOWN_UNSAID, KNOWN_YES, KNOWN_NO } known;
    enum prints prints;
    bool recursive, in_place;

    /* Of a level. */
    bool any_flag;             /* no flag makes it write a file or run a program */
    const struct regex *words; /* or NULL. Every argument has to match */
    struct str_list also;      /* other programs of which all this is true */
};

/* Both keys of `map` may be absent. The level's flags are loaded. */
MUST_CHECK bool form_load_all(struct arena *arena, const struct node *map, struct level *level,
                              struct error *err);
