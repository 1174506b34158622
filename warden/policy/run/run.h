/* run - a tool's `run`: what an executor is to do. docs/messages.md has what is written.
 *
 * To add a kind, write a file for it (kind.h) and list it in run.c.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"

struct sandbox_spec;
struct mcp_servers;
struct run;
struct sql_run;

MUST_CHECK bool run_load(struct arena *arena, const struct parameter *parameters,
                         const struct node *map, const struct run **out, struct error *err);
/* Whether it talks to a server in place of starting a sandbox. *server is NULL unless that is
 * fixed. */
bool run_is_remote(const struct run *run, const struct url **server);
bool run_is_mcp(const struct run *run); /* NULL is not */
/* An `mcp` run needs this before any other use: see mcp_bind(). */
MUST_CHECK bool run_bind_mcp(const struct run *run, const struct mcp_servers *servers,
                             const struct node *tool, const struct sandbox_spec **out,
                             struct error *err);
const struct sql_run *run_sql(const struct run *run); /* NULL for any other run, and for none */
/* An `sql` run needs this before any other use. `tool` is its whole map. */
MUST_CHECK bool run_bind_sql(struct arena *arena, const struct run *run, const struct node *tool,
                             struct error *err);
/* The source of a `code` run in Python. NULL for any other run, and for none. */
const struct template *run_python(const struct run *run);
/* The action of a `file` run. Empty for any other run, and for none. */
struct str run_file_action(const struct run *run);
/* The same of a `changes` run. */
struct str run_changes_action(const struct run *run);
/* Writes the member "run" of the action that lists the changes which this run would see or make. */
MUST_CHECK bool run_put_listing(struct arena *arena, struct buf *out, const struct run *run,
                                bool all, const struct value *parameters, const struct scope *scope,
                                struct error *err);
/* Writes an action's member "run". */
MUST_CHECK bool run_put(struct arena *arena, struct buf *out, const struct run *run,
                        const struct value *parameters, const struct scope *scope,
                        struct error *err);
