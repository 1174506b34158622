/* command - parameters of type `command`: split as a shell would, and held against conditions.
 *
 * A command falls into parts, and policy judges each alone: a part is one simple command, with one
 * of its resources and one value of each repeated flag. docs/commands.md has the meaning.
 *
 * Trust:   commands are hostile; program tables and conditions come from operators.
 * Memory:  everything lives in the arena that was passed.
 * Errors:  ERR_INVALID. While loading it starts with the place in the file.
 * Threads: tables and conditions never change once loaded. Only loading does I/O.
 */
#pragma once
#include "common/json.h"
#include "common/yaml_node.h"
#include "warden/policy/scope.h"
#include "warden/policy/then.h"

struct programs;
struct command;
struct command_condition;
struct sources;

/* `list` is the rule file's `programs`, or NULL. The tables become sources of the rule set. */
MUST_CHECK bool programs_load(struct sources *sources, const struct node *list,
                              const struct programs **out, struct error *err);
/* For a tool's `programs`: *programs becomes those tables, and its own for all other programs. */
MUST_CHECK bool programs_add(struct sources *sources, const struct node *list,
                             const struct programs **programs, struct error *err);
const struct programs *programs_none(void);

/* `value` is a string in shell syntax or a list of words. */
MUST_CHECK bool command_parse(struct arena *arena, const struct programs *programs,
                              const struct json *value, const struct command **out,
                              struct error *err);
/* For a string that command_parse() has refused with `why`: an opaque command of one part, for a
 * shell to make sense of. Fails with that error again if no shell could. */
MUST_CHECK bool command_take_unsplit(struct arena *arena, const struct json *value,
                                     const struct command **out, struct error *why);
struct str command_text(const struct command *command);   /* as sent, a list joined by spaces */
size_t command_part_count(const struct command *command); /* at least 1 */
/* Writes the member of an action's `run` that says what runs: "steps", or "shell" if opaque. */
void command_put_run(struct buf *out, const struct command *command);
/* The member "steps" for one program whose words need no parsing. Put them in between. */
void command_open_words(struct buf *out);
void command_close_words(struct buf *out);
/* For a reason: the part's words, and what about it (a flag, a redirect, being opaque) a rule
 * would have to name. Short, whatever the command's size. */
void command_describe_part(struct buf *out, const struct command *command, size_t part);

/* Writes the list of words of a dry run: the subcommand replaced by the map `subcommands` unless
 * that is NULL, and `append` put before any "--". An error says why that would not be safe. */
MUST_CHECK bool command_put_edited(struct arena *arena, struct buf *out,
                                   const struct programs *programs, const struct command *command,
                                   const struct node *subcommands, struct str_list append,
                                   struct error *err);

bool command_is_opaque(const struct command *command);
/* The same would run, however it was quoted and spaced, and however flags and resources were
 * spelled and flags were ordered. With a repeated or a positional flag, all words have to be the
 * same. */
bool command_equal(const struct command *a, const struct command *b);
/* The command has all the parts of `named`, and this part is one of them. Further flags, variables
 * and redirects are ignored, and so is the program's folder. */
bool command_resembles(const struct command *named, const struct command *command, size_t part);

/* The keys of a condition that are read here. Policy reads the rest, and refuses unknown ones. */
#define COMMAND_CONDITION_KEYS "words has_word flags has_flag env redirects opaque contains"

/* `negated`: it stands under `unless` or `not` (an odd number of them), so that holding switches
 * the rule off. Doubt must then fall the other way. */
MUST_CHECK bool command_condition_load(struct arena *arena, const struct programs *programs,
                                       const struct node *map, enum then then, bool negated,
                                       const struct command_condition **out, struct error *err);
/* *key is the one that does not hold of the part, or NULL if the condition holds. */
MUST_CHECK bool command_condition_failing(struct arena *arena,
                                          const struct command_condition *condition,
                                          const struct command *command, size_t part,
                                          const struct scope *scope, const char **key,
                                          struct error *err);
/* What an allow or ask rule would have to name: "the flag " and "force". NULL if it covers. */
struct command_gap {
    const char *what;
    struct str name;
};
/* For a rule that matched the part. `condition` is the one that stands directly under its `when`,
 * or NULL if it names nothing of the command. */
MUST_CHECK bool command_find_gap(struct arena *arena, const struct command_condition *condition,
                                 enum then then, const struct command *command, size_t part,
                                 const struct scope *scope, struct command_gap *gap,
                                 struct error *err);
/* Whether it is about the part's program, whatever else it wants. */
bool command_condition_names_program(const struct command_condition *condition,
                                     const struct command *command, size_t part);
