/* change_set - the files that a session has staged, or the rows that a write would change, as an
 * executor lists them. docs/messages.md and docs/sql.md have the formats.
 *
 * The server and `warden exec` both go by this.
 *
 * Trust:   names, diffs and rows are hostile. The diffs and rows are for approvers alone.
 * Memory:  what is given back points into the arena and the arguments.
 */
#pragma once
#include "warden/model/result.h"

/* Of a report or a result; NULL if it has none. */
const struct json *change_set_of(const struct json *report);
bool change_set_is_empty(const struct json *changes);
bool change_set_is_of_rows(const struct json *changes);
bool change_set_is_applied_by(const struct json *action);

/* Without its diffs and rows, and without the files in `omitted`, a list of paths or NULL. */
MUST_CHECK bool change_set_remainder(struct arena *arena, const struct json *changes,
                                     const struct json *omitted, const struct json **out,
                                     struct error *err);
/* Adds the paths to *omitted, a list as JSON text or empty. ERR_INVALID, with a sentence, for one
 * that is not among the files. */
MUST_CHECK bool change_set_leave_out(struct arena *arena, const struct json *changes,
                                     struct str_list paths, struct str *omitted, struct error *err);

/* A clause that starts the reason, if the trial of this action fails. */
const char *change_set_not_listed(const struct json *action);
/* For the report of the trial of `action`, or NULL if it was late. *ends: there is nothing for
 * rules or people to judge, and *result is the request's. That is so if the trial failed, and for
 * an apply that has no changes or has conflicts. */
MUST_CHECK bool change_set_settle(struct arena *arena, const struct json *action,
                                  const struct json *report, struct result *result, bool *ends,
                                  struct error *err);

/* The member `changes` of a job (common/job.h). `trial` is the action that gave the findings. */
MUST_CHECK bool change_set_write_binding(struct arena *arena, struct str trial, struct str findings,
                                         struct str omitted, struct str *out, struct error *err);

/* A job that the rules let go by themselves is tried this often, if it is stale each time. */
enum { CHANGE_SET_MAX_ATTEMPTS = 5 };
struct result change_set_unsettled(void);

/* The action that undoes the job with this id. `applied` is that job's action, or NULL. */
MUST_CHECK bool change_set_write_undo(struct arena *arena, const struct json *applied,
                                      struct str id, struct str *out, struct error *err);
