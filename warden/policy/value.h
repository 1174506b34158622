/* value - a parameter that fits its declaration: repaired, normalised, and with its defaults.
 *
 * Trust:   the JSON is hostile. Recursion follows the declaration, so the rule file bounds it.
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
        struct {
            struct value *items; /* or an object's fields, in the order of their declarations */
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
};

/* The caller sets value->declared and value->parent. */
MUST_CHECK bool value_read(struct value_reading *reading, const struct json *json,
                           struct value *value, struct error *err);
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
/* Both are of one declaration. */
bool value_equal(const struct value *a, const struct value *b);
void value_put(struct buf *out, const char *key, const struct value *value);
