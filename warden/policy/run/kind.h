/* kind - what run.c needs of each kind of `run`. Each has a file here, named for it.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"

struct run_kind {
    const char *name, *keys;
    size_t size; /* of `self`, the kind's own structure, which starts zeroed */
    bool (*load)(struct arena *arena, const struct parameter *parameters, const struct node *map,
                 void *self, struct error *err);
    /* Writes the members after "kind". */
    bool (*put)(struct arena *arena, struct buf *out, const void *self,
                const struct value *parameters, const struct scope *scope, struct error *err);
    /* Only for the kinds that an executor carries out itself: the server, or NULL if not fixed. */
    const struct url *(*server)(const void *self);
};

extern const struct run_kind kind_changes, kind_code, kind_command, kind_email, kind_file,
    kind_http, kind_mcp, kind_sql;

const struct template *kind_code_python(const void *self); /* NULL for another language */
struct str kind_file_action(const void *self);
struct str kind_changes_action(const void *self);
MUST_CHECK bool kind_changes_put_paths(struct arena *arena, struct buf *out, const void *self,
                                       const struct value *parameters, const struct scope *scope,
                                       struct error *err);

/* `choices` are separated by spaces. */
MUST_CHECK bool kind_require_choice(const struct node *map, const char *key, const char *choices,
                                    struct str *out, struct error *err);
MUST_CHECK bool kind_require_template(struct arena *arena, const struct parameter *parameters,
                                      const struct node *map, const char *key, struct template *out,
                                      struct error *err);
