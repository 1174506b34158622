/* scope - ${agent} and ${session} in the paths of a rule file.
 *
 * Trust:   both are made of A-Za-z0-9_- alone, so they add no segment, wildcard or operator.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

/* What the two stand for. The session is empty in a request without one. */
struct scope {
    struct str agent, session;
};

/* Stands in for a request while a rule file is checked. */
extern const struct scope scope_example;

bool scope_is_named(struct str text);
/* True if the text names a session, and the request has none. */
bool scope_lacks(const struct scope *scope, struct str text);
/* Fails if scope_lacks(), and on any other "${". */
MUST_CHECK bool scope_fill(struct arena *arena, const struct scope *scope, struct str text,
                           struct str *out, struct error *err);
/* Fills in a path of the rule file, and folds it. */
MUST_CHECK bool scope_fill_path(struct arena *arena, const struct scope *scope, struct str text,
                                struct str *out, struct error *err);
