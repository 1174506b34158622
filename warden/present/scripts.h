/* scripts - find names whose letters come from scripts that can pass for each other.
 *
 * A name is a run of letters, digits and "._@-", so it takes in a whole host or mail address. It is
 * mixed if it has Latin letters beside others, or Greek beside Cyrillic. Chinese, Japanese and
 * Korean are written beside Latin with no space, and do not count.
 *
 * Trust:   the text is hostile, and need not be UTF-8. What cannot be examined counts as mixed.
 */
#pragma once
#include "common/str.h"

/* The first such name, as a part of the text; or the zeroed str. */
struct str scripts_find_mixed(struct str text);
