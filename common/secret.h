/* secret - where secrets are found and what each may be used for: the setting `executor.secrets`,
 * and the rule file's `secrets`, which has the same form. docs/secrets.md describes it.
 *
 * Trust:   no error holds a value.
 * Memory:  everything lives in the arena, which wipes a value when it is released.
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

/* Masking a shorter one would garble ordinary output, and so give it away. */
enum { SECRET_MIN_BYTES = 8, SECRET_MAX_BYTES = 16 * KIB };

struct secret {
    struct str name;
    struct str variable, file; /* one of the two; the path is absolute */
    bool any_host;
    struct str_list hosts;
    bool hand_to_jobs;
};

struct secret_list {
    const struct secret *items;
    size_t count;
};

bool secret_is_name(struct str text);
bool secret_is_variable(struct str text); /* a name that a shell would take for one */

/* Reads no value. A NULL map is an empty list. */
MUST_CHECK bool secret_list_load(struct arena *arena, const struct node *map,
                                 struct secret_list *out, struct error *err);
/* The list as a value for the variable WARDEN_EXECUTOR_SECRETS. */
MUST_CHECK bool secret_list_text(struct arena *arena, struct secret_list list, struct str *out,
                                 struct error *err);
const struct secret *secret_find(struct secret_list list, struct str name); /* or NULL */

/* `host` is from host_parse(). */
bool secret_may_go_to(const struct secret *secret, struct str host);
/* Without the line ends after it. It holds no NUL, and one follows it. */
MUST_CHECK bool secret_read(struct arena *arena, const struct secret *secret, struct str *value,
                            struct error *err);
/* A setting's value itself or, for "file:PATH", what that file holds: visible ASCII, with a NUL
 * after it. Empty stays empty. `name` is the setting's, for errors. */
MUST_CHECK bool secret_of_setting(struct arena *arena, const char *name, struct str value,
                                  struct str *out, struct error *err);
/* The same for one that may hold spaces, or any other character. */
MUST_CHECK bool secret_of_password(struct arena *arena, const char *name, struct str value,
                                   struct str *out, struct error *err);
