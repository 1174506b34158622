/* echo - blot a door's credential out of an answer as it streams by, keeping the length.
 *
 * The end of a piece is held back if it could be the start of a credential. That is judged by the
 * kind of its characters, not by comparing: else the delay would tell a job which guess is right.
 *
 * Memory:  the secrets are borrowed. CLEANUP(echo_release).
 */
#pragma once
#include "common/buf.h"

struct echo {
    struct str_list secrets;
    struct buf held;
};

struct echo echo_of(struct str_list secrets);
void echo_release(struct echo *echo);
/* Adds to `out` what may go on; with `last`, all that is left. A failure shows in `out`. */
void echo_pass(struct echo *echo, struct str bytes, bool last, struct buf *out);
