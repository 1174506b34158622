/* secrets - the keys that this executor holds, by name. The setting `executor.secrets` lists them.
 *
 * Trust:   an action only names a secret. No error, log line or report may hold a value.
 * Memory:  a set ends with its arena, which wipes it. Load one for each job, so that a file that
 *          was replaced is used at once.
 * Threads: a set never changes once loaded.
 */
#pragma once
#include "common/config.h"
#include "common/json.h"
#include "common/secret.h"

struct secrets;

MUST_CHECK bool secrets_load(struct arena *arena, const struct config *config,
                             const struct secrets **out, struct error *err);
struct secret_list secrets_list(const struct secrets *secrets);
/* Every value, for the output filter. */
struct str_list secrets_values(const struct secrets *secrets);

/* For a value that says itself where it goes. The caller holds that against its `hosts`. */
MUST_CHECK bool secrets_find(const struct secrets *secrets, struct str name,
                             const struct secret **out, struct str *value, struct error *err);
/* For sending to `host`. Refused if it is not listed, or its `hosts` do not have that one. */
MUST_CHECK bool secrets_for_host(const struct secrets *secrets, struct str name, struct str host,
                                 struct str *value, struct error *err);
/* For handing to the job itself: "NAME=value" and a NUL for each member of a sandbox's `secrets`.
 * Refuses a secret unless its settings allow that. The caller wipes the buffer. */
MUST_CHECK bool secrets_for_job(const struct secrets *secrets, const struct json *wanted,
                                struct buf *room, struct str *variables, struct error *err);

/* Adds the header line, without a line end, that an action's `auth` asks for:
 *   {"secret": S}               Authorization: Bearer VALUE
 *   {"secret": S, "user": U}    Authorization: Basic ...
 *   {"secret": S, "header": H}  H: VALUE
 * The caller wipes the buffer. */
MUST_CHECK bool secrets_add_header(const struct secrets *secrets, const struct json *auth,
                                   struct str host, struct buf *line, struct error *err);
