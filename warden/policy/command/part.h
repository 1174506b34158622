/* part - what is judged alone: a simple command, with one resource and one value of each flag. */
#pragma once
#include "warden/policy/command/shell.h"
#include "warden/policy/command/table.h"

enum { MAX_PARTS = 1000 };

struct flag_use {
    const struct flag *flag;
    struct str value; /* "true" where none was given */
    bool unknown;     /* the value is, until the command runs */
    bool by_default;  /* the flag was not written */
};

struct part {
    struct words words; /* without the flags, if the program has a table */
    struct flag_use *flags;
    size_t flag_count;
    struct str unlisted_flag; /* the first that the table lacks */
    bool doubtful; /* it has such a flag, or an unknown word that could turn out to be any flag */
    bool verbatim; /* another program runs it as it was written, so it gets no defaults */
    bool flags_ended;  /* an operand did it, so a flag added at the end would be a word */
    bool is_first;     /* of those of its simple command */
    bool order_counts; /* a flag is repeated or positional, so `flags` does not say it all */
    const struct exec_context *exec_context;
    const struct simple_command *simple; /* NULL if the command has none */
};

struct command {
    struct str raw;   /* what `contains` looks at */
    struct str shell; /* what a shell is given if it is opaque */
    struct script script;
    struct part *parts;
    size_t part_count;
    size_t flag_lookups;
    bool is_unsplit; /* see command_take_unsplit(). Its one part has no words */
};

/* One way in which a program may read its arguments. */
struct reading {
    struct part part; /* its words are the program and its subcommands; it has every flag given */
    struct words operands;
    const struct level *level;
    bool vague;         /* an unknown word stands for the subcommand */
    size_t defaults_at; /* the place among the command's words where the defaults belong */
    bool defaults_fit;  /* false for a subcommand that the table lacks, which may not take them */
};

struct readings {
    struct reading *items;
    size_t count;
    const char *opaque; /* or NULL, and then there is just one */
};

/* flags.c. *lookups counts the work done for the whole command, which is capped. */
MUST_CHECK bool flags_read(struct arena *arena, const struct table *table, struct words words,
                           size_t *lookups, struct readings *out, struct error *err);

/* resource.c */
struct targets {
    struct words *items;
    size_t count;
};
/* The words of the reading, once for each resource among its operands. */
MUST_CHECK bool resource_split(struct arena *arena, const struct table *table,
                               const struct reading *reading, struct targets *out,
                               struct error *err);
/* The name that a type of resource goes by in parts. */
MUST_CHECK bool resource_name(struct arena *arena, const struct table *table, struct str spelling,
                              struct str *out, struct error *err);

/* steps.c. What command_put_run() writes of a plain command, without the words. */
void steps_put_outline(struct buf *out, const struct command *command);

/* part.c. Adds the parts of a simple command, and writes the defaults into its words. */
MUST_CHECK bool part_add_all(struct arena *arena, const struct programs *programs,
                             struct command *command, struct simple_command *simple,
                             struct error *err);
bool part_fail_too_many(struct error *err); /* yields false */
/* Whether the redirect is one that rules have a say in. */
bool part_redirect_counts(const struct redirect *redirect);
struct str part_env_name(const struct word *assignment);
