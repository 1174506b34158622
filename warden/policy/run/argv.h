/* argv - a command whose words the operator wrote: [git, log, '${ref}'].
 *
 * Trust:   values are hostile. Each stays inside its word, and chooses neither the program, nor a
 *          flag, nor the code of an interpreter that this knows.
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"

struct argv_word {
    const struct node *node;
    struct template template;
    bool is_operand; /* it follows a "--", with no fixed word between */
};

struct argv {
    struct argv_word *words;
    size_t count;
};

MUST_CHECK bool argv_load(struct arena *arena, const struct parameter *parameters,
                          const struct node *list, struct argv *out, struct error *err);
/* Writes the member "steps". */
MUST_CHECK bool argv_put(struct arena *arena, struct buf *out, const struct argv *argv,
                         const struct value *parameters, const struct scope *scope,
                         struct error *err);
