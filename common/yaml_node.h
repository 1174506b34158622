/* yaml_node - a YAML file as a tree that remembers where each part stood.
 *
 * Trust:   files come from operators, who make mistakes. Refused: duplicate keys, anchors, aliases,
 *          tags, a second document, an empty file, NUL in a scalar, deep nesting. Scalars have no
 *          type until a caller asks for one.
 * Memory:  the tree lives in the arena. A NUL follows every scalar.
 * Errors:  ERR_INVALID, starting with "file:line:column: ".
 */
#pragma once
#include "common/arena.h"

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    struct str text;        /* of a scalar */
    bool quoted;            /* the scalar was in quotes, or a block */
    const struct node *key; /* of a map's value */
    size_t count;           /* of items or values */
    const struct node *first, *next;
    const char *file;
    size_t line, column; /* from 1 */
};

#define NODE_EACH(item, parent) \
    for (const struct node *item = node_first(parent); (item); (item) = (item)->next)

MUST_CHECK bool node_load(struct arena *arena, const char *path, const struct node **out,
                          struct error *err);
/* `name` stands for the file in errors. */
MUST_CHECK bool node_parse(struct arena *arena, const char *name, struct str text,
                           const struct node **out, struct error *err);

/* Yield false, with the node's place before a new text, or before the one that is there. */
#define node_fail(node, err, ...) \
    (error_set(err, ERR_INVALID, __VA_ARGS__), node_add_place(node, err), error_false())
#define node_blame(node, err) (node_add_place(node, err), error_false())
void node_add_place(const struct node *node, struct error *err);
/* Fails with 'unknown WHAT "text"', and the closest of `known` or else a list of them. */
bool node_fail_unknown(const struct node *node, const char *what, struct str_list known,
                       struct error *err);

const struct node *node_first(const struct node *parent);             /* NULL is fine */
const struct node *node_get(const struct node *map, const char *key); /* NULL if absent */
MUST_CHECK bool node_require(const struct node *map, const char *key, const struct node **out,
                             struct error *err);
MUST_CHECK bool node_expect(const struct node *node, enum node_kind kind, struct error *err);
/* A map with no keys but `keys`, which has them separated by spaces. */
MUST_CHECK bool node_expect_keys(const struct node *map, const char *keys, struct error *err);

/* Typed reading. A NULL node succeeds and leaves *out alone, so set the default first. */
MUST_CHECK bool node_text(const struct node *node, struct str *out, struct error *err);
MUST_CHECK bool node_bool(const struct node *node, bool *out, struct error *err);
MUST_CHECK bool node_int(const struct node *node, int64_t min, int64_t max, int64_t *out,
                         struct error *err);
/* A whole number above zero. */
MUST_CHECK bool node_count(const struct node *node, int64_t *out, struct error *err);
/* "250ms", "5s", "30m", "1h30m", "7d": above zero. */
MUST_CHECK bool node_duration(const struct node *node, int64_t *ms, struct error *err);
/* "512B", "64KiB", "256MiB", "1GiB", or kB, MB and GB in thousands: above zero. */
MUST_CHECK bool node_size(const struct node *node, int64_t *bytes, struct error *err);
/* The index of the scalar in `choices`, which has them separated by spaces. */
MUST_CHECK bool node_choice(const struct node *node, const char *what, const char *choices,
                            int *out, struct error *err);
/* A list of scalars, or one scalar. */
MUST_CHECK bool node_texts(struct arena *arena, const struct node *node, struct str_list *out,
                           struct error *err);
