/* book - the keys of a rule set that have to do with memory, as loaded. docs/memory.md has them.
 *
 * The order of loading is book_open(), the tools, the agents, the rules, book_close().
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 * Threads: nothing changes once the book is closed.
 */
#pragma once
#include "warden/policy/memory/limit.h"
#include "warden/policy/memory/marks.h"
#include "warden/policy/memory/order.h"
#include "warden/policy/rules.h"

/* What concerns the set as a whole. */
struct memory_book {
    struct arena *arena;
    const struct rules *rules;
    bool is_used;
    struct str_list marks; /* all that some tool or rule sets */
    struct mark_life *lives;
    size_t life_count;
    struct order *orders; /* of all rules, so that the tools which they await can be known */
    size_t order_count;
};

struct rule_memory {
    struct str_list marks;
    struct mark_test marked;
    const struct order *order; /* may be NULL */
    const struct limit *limit; /* may be NULL */
};

MUST_CHECK bool book_open(struct arena *arena, const struct rules *rules, const struct node *root,
                          struct memory_book *out, struct error *err);
MUST_CHECK bool book_add_tool(struct memory_book *book, const struct node *map, struct tool *tool,
                              struct error *err);
void book_add_agent(struct memory_book *book, const struct node *map);
/* Leaves rule->memory NULL if the rule has none of RULE_MEMORY_KEYS. */
MUST_CHECK bool book_add_rule(struct memory_book *book, const struct node *map,
                              const struct tool *tool, struct rule *rule, struct error *err);
/* Refuses what could never have an effect. */
MUST_CHECK bool book_close(const struct memory_book *book, const struct node *root,
                           struct error *err);

/* The names of those that have not ended, sorted. */
MUST_CHECK bool book_live_marks(const struct memory_book *book, const struct memory_facts *facts,
                                int64_t now_ms, struct arena *arena, struct str_list *out,
                                struct error *err);
