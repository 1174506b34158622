/* table - what is known of a program: its subcommands, flags, defaults and kinds of resource.
 *
 * docs/commands.md has the file format. Tables never change once programs_load() has returned.
 */
#pragma once
#include "warden/policy/command/command.h"
#include "warden/policy/command/shell.h"

struct form;

enum flag_takes {
    TAKES_NOTHING,
    TAKES_VALUE,    /* attached, or the next word */
    TAKES_ATTACHED, /* a value only if it is attached */
};

/* One spelling of a flag. */
struct flag {
    struct str spelling; /* "--namespace", "-n", or FLAG_NUMBER */
    struct str name;     /* what rules call it */
    enum flag_takes takes;
    bool harmless;
    bool early; /* the program looks for it before it parses, and finds it in other words too */
    bool positional;         /* what it means depends on where it stands */
    const struct form *form; /* or NULL: see files/form.h */
    struct flag *next;
};

#define FLAG_NUMBER "-NUMBER" /* stands for -3 and its like */

struct flag_default {
    struct str name, value;
    struct flag_default *next;
};

/* What the words after a subcommand are. */
enum operands {
    OPERANDS_WORDS,
    OPERANDS_RESOURCES,
    OPERANDS_RESOURCES_THEN_PAIRS,  /* label pod a b key=value other- */
    OPERANDS_RESOURCES_THEN_TAINTS, /* the same, and key:effect */
    OPERANDS_RESOURCES_THEN_WORD,   /* set serviceaccount deployment a b account */
    OPERANDS_POD,                   /* logs web-0, logs deployment/web */
    OPERANDS_PODS,                  /* debug web-0 node/b -- sh */
    OPERANDS_NODES,                 /* drain a node/b */
};

static inline bool table_names_pods(enum operands kind)
{
    return kind == OPERANDS_POD || kind == OPERANDS_PODS;
}

/* A program, or one of its subcommands. Flags and defaults hold for those below it too. */
struct level {
    struct str name;
    struct str_list aliases;
    struct flag *flags;
    struct flag_default *defaults;
    bool own_defaults; /* they stand in place of those of the levels above */
    bool flags_first;  /* the first operand ends the flags */
    /* It hands its words to a second parser, which may take them for flags: */
    bool flags_after_dashes; /* those after "--" */
    bool flags_in_values;    /* a value that is a word of its own */
    bool defined;            /* a file has said what it is */
    enum operands operands;
    const struct form *form;     /* NULL if nothing is known of what it does */
    const struct level *same_as; /* it is only a way to write that one: "docker ps" */
    struct level *parent, *children, *next;
};

struct resource {
    struct str name;
    struct str_list aliases, apis; /* "v1", "apps/v1" */
    struct resource *next;
};

struct table {
    struct level top;
    enum table_syntax { SYNTAX_GETOPT, SYNTAX_PFLAG } syntax;
    struct level leading; /* flags that stand before the subcommand alone */
    struct level sets;    /* its children are the named sets of flags */
    struct resource *resources;
    struct table *next;
};

struct programs {
    struct table *tables;
};

/* These give NULL for what is not there. */
const struct table *table_find(const struct programs *programs, struct str program);
/* Follows `same_as`, so the result's parent may be another level. */
const struct level *table_subcommand(const struct level *level, struct str word);
/* Looks in the level and those above it. `spelling` is without its dashes. */
const struct flag *table_flag(const struct table *table, const struct level *level, size_t dashes,
                              struct str spelling);
const struct flag *table_flag_named(const struct level *level, struct str name);
const struct flag_default *table_defaults(const struct level *level);

/* Adds the names of the subcommands that lead to the level, and its own. */
MUST_CHECK bool table_add_path(struct arena *arena, const struct level *level, struct words *words,
                               struct error *err);
