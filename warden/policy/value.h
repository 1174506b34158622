/* value - a parameter that fits its declaration: repaired, normalised, and with its defaults.
 *
 * Trust:   the JSON is hostile. Recursion follows the declaration; where that has unions and refs,
 *          value_try() caps the depth and the work.
 * Memory:  values point into the arena, the JSON and the rules.
 * Errors:  ERR_INVALID, naming the parameter and what would be right.
 */
#pragma once
#include "warden/policy/parameter.h"
#include "warden/policy/syntax/url.h"

struct value {
    const struct parameter *declared;
    const struct value *parent;
    bool present;
    bool has_twin;   /* its object has another key that differs from its own only in case */
    const char *key; /* of an object's member that is no field */
    struct str text; /* of all but lists and objects */
    union {
        struct decimal number;
        const struct url *url;
        const struct sql_statement *sql;
        const struct json *scalar;
        struct {
            const struct command *command;
            const struct json *command_json;
        };
        /* Of an object: its fields, in the order of their declarations, and then its other
         * members. Of a union: one, which is the value as its alternative has read it. */
        struct {
            struct value *items;
            size_t count;
        };
    };
};

/* The state of reading one set of parameters. Set the first two. */
struct value_reading {
    struct arena *arena;
    const struct scope *scope;
    struct str *repairs;
    size_t repair_count;
    bool blamed;         /* the error says already which value is wrong */
    bool used_scope;     /* the values would differ for another agent or session */
    bool lacked_session; /* that is why it failed */
    bool is_literal;     /* a path that uses the scope is not held to `pattern` and the like */
    bool is_exact;       /* what would need a repair does not fit */
    bool is_quiet;       /* nobody will read why a value does not fit */
    size_t work, depth;  /* for value_try() */
};

/* The caller sets value->declared and value->parent. */
MUST_CHECK bool value_read(struct value_reading *reading, const struct json *json,
                           struct value *value, struct error *err);
/* The same where a misfit is no failure, and leaves no repairs; `err` then says why it is one. */
MUST_CHECK bool value_try(struct value_reading *reading, const struct json *json, bool exactly,
                          struct value *value, bool *fits, struct error *err);
/* Whether it fits as it is. */
MUST_CHECK bool value_fits(struct value_reading *reading, const struct parameter *declared,
                           const struct json *json, bool *fits, struct error *err);
/* For one that does not: yields false, with the reason, under the name of `value`. */
bool value_explain(struct value_reading *reading, const struct value *value,
                   const struct parameter *declared, const struct json *json, struct error *err);
/* The value as it would be passed on. */
MUST_CHECK bool value_to_json(struct arena *arena, const struct value *value,
                              const struct json **out, struct error *err);
/* Puts the value's name before the phrase in `err`, and yields false. */
bool value_blame(struct value_reading *reading, const struct value *value, struct error *err);
/* Records a repair. `phrase` goes after the value's name. */
MUST_CHECK bool value_repaired(struct value_reading *reading, const struct value *value,
                               const char *phrase, struct error *err);
/* scope_fill() for a path of the rule file, with a note of it in the reading. */
MUST_CHECK bool value_fill_scope(struct value_reading *reading, struct str text, struct str *out,
                                 struct error *err);
/* Fails unless the JSON is of that type. */
MUST_CHECK bool value_expect(const struct json *json, enum json_type type, struct error *err);

/* "items[2].name" */
void value_add_name(struct buf *out, const struct value *value);
const struct value *value_field(const struct value *object, const struct parameter *field);
/* An object's member, whether a field or not. NULL if it is not present. */
const struct value *value_member(const struct value *object, struct str key);
/* For what cannot count a doubt against the request in any other way. */
MUST_CHECK bool value_refuse_twin(const struct value *field, struct error *err);
struct str value_key(const struct value *member);
/* Whether it is a list, an object or a union's value, and present. */
bool value_has_items(const struct value *value);
/* The value itself or, for that of a union, the value of the alternative that fitted. */
static inline const struct value *value_inner(const struct value *value)
{
    while (value->present && value->declared->alternatives.count > 0)
        value = value->items;
    return value;
}

bool value_equal(const struct value *a, const struct value *b);
/* Whether they are of one type, or one is null: else it cannot be told that they differ. */
bool value_are_comparable(const struct value *a, const struct value *b);
/* Like value_equal(), but parts that are not comparable count as equal. */
bool value_may_equal(const struct value *a, const struct value *b);
void value_put(struct buf *out, const char *key, const struct value *value);
