/* glob - patterns for paths: "*" within a segment, and "**" for any segments or none.
 *
 * Trust:   patterns come from operators, paths are hostile. Matching takes at most the product of
 *          their lengths.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

MUST_CHECK bool glob_check(struct str pattern, struct error *err);
/* Both are folded, and are taken from "/" whether or not they start with it. */
bool glob_matches(struct str pattern, struct str path);
