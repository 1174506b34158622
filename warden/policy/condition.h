/* condition - what a rule says of one value: a map of tests, all of which have to hold.
 *
 * The tests that all types have, and the names of members, are read here; each type brings its
 * other tests. condition_union.h has what happens where the declaration leaves the type open.
 *
 * Memory:  conditions live in the arena, and point into the nodes and the declarations.
 * Errors:  while loading, ERR_INVALID with the place in the file. While judging, an error means
 *          "cannot be evaluated", which is never the same as false.
 * Threads: a condition never changes once loaded.
 */
#pragma once
#include "warden/policy/literal.h"

struct code_judging;
struct misfits;
struct run;
struct sources_search;
struct url_ports;

/* Where a condition stands. */
struct condition_site {
    struct arena *arena;
    enum then then;
    bool in_unless;
    bool negated;            /* under an odd number of `unless` and `not` */
    struct url_ports *ports; /* of an allow rule, or NULL */
    const struct run *run;   /* of the tool, or NULL */
    bool *checks_code;       /* set by a condition that needs findings; or NULL */
    unsigned *sources;       /* gets the SOURCE_ bits of each `from`; NULL where none may stand */
    struct str_list source_names; /* that it may name */
    struct misfits *misfits; /* not NULL while the map is loaded for one of several declarations */
    bool is_shared;          /* other values may have the same declaration */
};

/* What made a condition false. */
struct miss {
    const struct value *value;
    const struct node *node; /* the test, or the whole condition if the value's presence did */
    bool is_far;             /* it names other programs than the command's */
};

/* The request that a condition is held against. */
struct judging {
    struct arena *arena;
    const struct scope *scope;
    size_t part; /* of the command, if the value is one */
    struct code_judging *code;
    struct miss *miss;              /* NULL unless somebody wants to know */
    struct sources_search *sources; /* or NULL */
};

union operand {
    struct str text;
    struct {
        struct str_list names;
        bool wants_content; /* of `from`: it does not hold for an empty list or object */
    };
    int64_t integer;
    struct decimal number;
    struct {
        struct literal literal;
        const struct test *choices; /* of `is` on what can be of another type: all its values */
    };
    struct {
        const struct condition *condition;
        struct str key; /* of an object's member that is no field */
        size_t index;   /* of a list's item */
    };
    const struct condition_table *table;
    const struct command_condition *command;
    const struct code_condition *code;
    struct {
        struct str source;
        const struct regex *compiled; /* NULL if the source names the scope */
    } regex;
    struct {
        struct str source; /* empty unless it names the scope */
        struct url_path path;
    } folder;
};

/* One key of a condition. */
struct test {
    const struct test_kind *kind;
    const struct node *node; /* NULL for a test of several keys, which fills in a miss itself */
    union operand operand;
    /* Holding makes the rule stricter, so a value that might be meant counts as meant. */
    bool wide;
    struct test *otherwise; /* the next of a list of values, any of which will do */
};

struct test_kind {
    const char *key;
    enum {
        TEST_TAKES_SCALARS,
        TEST_TAKES_ONE_SCALAR,
        TEST_TAKES_MAP,
        TEST_TAKES_VALUES,
        TEST_TAKES_ANY
    } takes;
    bool (*load)(const struct condition_site *site, const struct parameter *declared,
                 const struct node *node, union operand *out, struct error *err);
    /* The value is present, and *holds is false until this sets it. */
    bool (*holds)(const struct judging *judging, const struct test *test, const struct value *value,
                  bool *holds, struct error *err);
};

struct condition {
    const struct node *node;
    const struct parameter *declared;
    bool wants_absent; /* `present: false`, which stands alone */
    bool wide;         /* as for a test: what it gives where it cannot apply */
    bool has_misfit;   /* one of its keys cannot apply to this declaration */
    size_t test_count;
    struct test tests[]; /* with room for one for each key, and for each item of a `not` */
};

MUST_CHECK bool condition_load(const struct condition_site *site, const struct parameter *declared,
                               const struct node *map, const struct condition **out,
                               struct error *err);
enum condition_manner {
    CONDITION_MAY_BE_ABSENT = 1 << 0, /* although the declaration is not optional */
    CONDITION_ONLY_NAMES = 1 << 1,    /* every key is a member's name */
    CONDITION_IN_ANYWHERE = 1 << 2,
};
MUST_CHECK bool condition_load_as(const struct condition_site *site, unsigned manner,
                                  const struct parameter *declared, const struct node *map,
                                  const struct condition **out, struct error *err);
MUST_CHECK bool condition_holds(const struct judging *judging, const struct condition *condition,
                                const struct value *value, bool *holds, struct error *err);

/* What a condition of `when` or `unless` is about: one of the parameters, or all of them. */
static inline const struct value *condition_subject(const struct value *parameters,
                                                    const struct condition *condition)
{
    const struct parameter *declared = condition->declared;
    return declared->is_root ? parameters : value_field(parameters, declared);
}

/* The test under that key, or NULL. */
const struct test *condition_test(const struct condition *condition, const char *key);
/* Whether every type has this test. */
bool condition_key_is_common(struct str key);
/* For the `finish` of a type, if the condition has some of its `other_keys`: a zeroed test. */
struct test *condition_add_test(struct condition *condition);
/* For the `load` of a test: yields false, with the place and the node's text before the phrase. */
bool condition_blame(const struct node *node, struct error *err);
