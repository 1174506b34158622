/* credential_redact - overwrite a door's credential in an answer as it streams by, keeping the
 * length.
 *
 * The end of a piece is held back if it could be the start of a credential. That is judged by the
 * kind of its characters, not by comparing: else the delay would tell a job which guess is right.
 *
 * Memory:  the secrets are borrowed. CLEANUP(credential_redact_release).
 */
#pragma once
#include "common/buf.h"

struct credential_redact {
    struct str_list secrets;
    struct buf held;
};

struct credential_redact credential_redact_of(struct str_list secrets);
void credential_redact_release(struct credential_redact *redact);
/* Adds to `out` what may go on; with `last`, all that is left. A failure shows in `out`. */
void credential_redact_pass(struct credential_redact *redact, struct str bytes, bool last,
                            struct buf *out);
