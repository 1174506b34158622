/* argv_json - command lines of our own as JSON, for the levels that run a program in a container.
 *
 * Trust: a line is split at its spaces, so it must be our own text. Add anything else with
 *        doc_string().
 */
#pragma once
#include "common/document.h"

void argv_json_add(struct doc array, const char *line);
/* Makes an empty object the `run` of one command with these NAME=value variables. Returns the array
 * for its words. */
struct doc argv_json_command(struct doc run, const char *variables);
