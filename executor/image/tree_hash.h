/* tree_hash - the digest of a folder, taken while it is copied. docs/sandbox.md says what it
 * covers.
 *
 * Trust:   the folder may change meanwhile: the digest is that of the copy. No link is followed.
 */
#pragma once
#include "common/digest.h"

/* `to` is an empty folder, or -1 for the digest alone. */
MUST_CHECK bool tree_hash_copy(int from, int to, struct digest *out, struct error *err);
