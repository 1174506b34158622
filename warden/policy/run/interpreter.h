/* interpreter - find the argv templates in which a parameter would be a program or its code.
 *
 * This catches an operator's slip. It knows the common shells, interpreters and wrappers, and
 * cannot know every program that runs what it is given.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/argv.h"

MUST_CHECK bool interpreter_check(const struct argv *argv, struct error *err);
