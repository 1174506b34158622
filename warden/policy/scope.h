/* scope - ${agent}, ${session} and ${workdir} in the paths of a rule file.
 *
 * Trust:   the first two are made of A-Za-z0-9_- alone, so they add no segment, wildcard or
 *          operator. ${workdir} is a folded path with no *, and is quoted in a regular expression.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "warden/policy/request.h"

/* What they stand for. The session is empty in a request without one. */
struct scope {
    struct str agent, session;
    struct caller caller;
};

struct scope scope_of(struct str agent, const struct request *request);
/* The project folder and the current folder. Both are /work unless the caller has named its own. */
struct str scope_workdir(const struct scope *scope);
struct str scope_cwd(const struct scope *scope);

/* Stands in for a request while a rule file is checked. */
extern const struct scope scope_example;

bool scope_is_named(struct str text);
/* True if the text names a session, and the request has none. */
bool scope_lacks(const struct scope *scope, struct str text);
/* Fails if scope_lacks(), and on any other "${". */
MUST_CHECK bool scope_fill(struct arena *arena, const struct scope *scope, struct str text,
                           struct str *out, struct error *err);
/* The same for the source of a regular expression. */
MUST_CHECK bool scope_fill_regex(struct arena *arena, const struct scope *scope, struct str text,
                                 struct str *out, struct error *err);
/* Folds a path of the rule file, and leaves it to be filled in. `base` is as for path_fold(). */
MUST_CHECK bool scope_fold(struct arena *arena, struct str base, struct str text, struct str *out,
                           struct error *err);
/* Fills in a path of the rule file, and folds it. */
MUST_CHECK bool scope_fill_path(struct arena *arena, const struct scope *scope, struct str text,
                                struct str *out, struct error *err);
