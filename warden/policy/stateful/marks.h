/* marks - names for what an agent has seen, and how long they last.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

/* Reads the `marks` of a tool or a rule, which may be NULL, into a sorted list. */
MUST_CHECK bool marks_load(struct arena *arena, const struct node *node, struct str_list *out,
                           struct error *err);
/* Makes *marks a new sorted list that also has copies of `more`, each name once. */
MUST_CHECK bool marks_add(struct arena *arena, struct str_list *marks, struct str_list more,
                          struct error *err);

/* An entry of the top-level `marks`. A mark that has none lasts until an admin clears it. */
struct mark_life {
    struct str name;
    int64_t span_ms;
};
MUST_CHECK bool marks_load_life(const struct node *map, struct mark_life *out, struct error *err);

/* A rule's `marked`. The zeroed one always holds. */
struct mark_test {
    struct str_list all, any, none;
};
MUST_CHECK bool marks_load_test(struct arena *arena, const struct node *node, struct mark_test *out,
                                struct error *err);
bool marks_test_is_empty(const struct mark_test *test);
bool marks_pass(const struct mark_test *test, struct str_list marks);
/* Adds a sentence, after a space, on what holds when the test does. */
void marks_explain(struct buf *out, const struct mark_test *test);
