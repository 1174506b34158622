/* template - text in a tool's `run`, with ${parameter} for values. "$${" stands for "${".
 *
 * Values go in as they are, lists and objects as JSON, and are never searched for "${" themselves.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct template_piece {
    enum { TEMPLATE_TEXT, TEMPLATE_PARAMETER, TEMPLATE_SCOPE } kind;
    struct str text; /* as it stands in the template */
    const struct parameter *parameter;
};

struct template
{
    struct template_piece *pieces;
    size_t count;
};

struct template_entry {
    const struct node *key;
    struct template value;
};

struct template_map {
    struct template_entry *entries;
    size_t count;
};

MUST_CHECK bool template_load(struct arena *arena, const struct parameter *parameters,
                              const struct node *node, struct template *out, struct error *err);
/* The same, but a template that is one parameter and nothing else may name an optional one. */
MUST_CHECK bool template_load_optional(struct arena *arena, const struct parameter *parameters,
                                       const struct node *node, struct template *out,
                                       struct error *err);
/* A map of those with fixed keys; `map` is NULL for an empty one. */
MUST_CHECK bool template_load_map(struct arena *arena, const struct parameter *parameters,
                                  const struct node *map, struct template_map *out,
                                  struct error *err);
MUST_CHECK bool template_check_key(const struct node *key, struct error *err);
bool template_is_fixed(const struct template *template);
/* The parameter, if the template is one ${parameter} and nothing else. */
const struct parameter *template_sole_parameter(const struct template *template);
MUST_CHECK bool template_fill(struct arena *arena, const struct template *template,
                              const struct value *parameters, const struct scope *scope,
                              struct str *out, struct error *err);
/* The value of the sole parameter, present or not; NULL if the template is anything else. */
const struct value *template_sole_value(const struct template *template,
                                        const struct value *parameters);

/* For those who treat the pieces differently. */
MUST_CHECK bool template_fill_piece(struct arena *arena, const struct template_piece *piece,
                                    const struct value *parameters, const struct scope *scope,
                                    struct str *out, struct error *err);
/* Whether the operator wrote whatever it can be: fixed text, ${agent}, or a `one_of`. */
bool template_is_listed(const struct template_piece *piece);
bool template_is_number(const struct template_piece *piece);

struct template_name {
    char text[160];
};
/* For an error that an agent reads: 'the parameter "ref"', 'the session'. */
struct template_name template_name(const struct template_piece *piece);
