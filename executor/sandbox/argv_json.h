/* argv_json - command lines of our own as JSON, for the levels that run a program in a container.
 *
 * Trust:   a line is split at its spaces, so it must be our own text. Add anything else with
 *          json_put_string().
 */
#pragma once
#include "common/json.h"

/* As items of the array that is open. */
void argv_json_put(struct buf *out, const char *line);
/* As a member that is an array. */
void argv_json_put_array(struct buf *out, const char *key, const char *line);

/* Begins the `run` of one command with these NAME=value variables, and leaves its words open. */
void argv_json_begin_run(struct buf *out, const char *variables);
MUST_CHECK bool argv_json_end_run(struct buf *out, struct arena *arena, const struct json **run,
                                  struct error *err);
