/* secret_match - find the configured secrets, however a program commonly spells them.
 *
 * Each secret is looked for as it is, in hex, and in base64 at each alignment. The text is read
 * three ways: as it stands, with %XX decoded, and with backslash escapes decoded. Blanks, control
 * characters, case and the choice of base64 alphabet make no difference.
 *
 * Only a whole secret counts. If parts did, an agent could have guesses echoed and learn a secret
 * byte by byte from what is masked.
 */
#pragma once
#include "common/arena.h"
#include "executor/filter/window.h"

struct secret_match;

/* `capacity` is that of the largest window. */
MUST_CHECK bool secret_match_new(struct arena *arena, struct str_list secrets, size_t capacity,
                                 struct secret_match **out, struct error *err);
void secret_match_mark(struct secret_match *matcher, struct window *window);
