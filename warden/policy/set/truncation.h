/* truncation - whether changed rule files look as if their writer had not finished.
 *
 * YAML that stops after any line is mostly still valid, and has lost conditions or deny rules. Only
 * its own end marker, a last line of "...", proves a file whole. Without one, the signs of a cut
 * are looked for: a file that is gone, a last line without its end, a lost last entry.
 */
#pragma once
#include "warden/policy/set/source.h"

/* Fails with ERR_INVALID, naming the file and the sign. */
MUST_CHECK bool truncation_check(const struct sources *before, const struct sources *now,
                                 struct error *err);
