/* password - hash and check passwords with Argon2id. Each call takes 64 MiB for a moment. */
#pragma once
#include "common/arena.h"

enum { PASSWORD_MIN_CHARACTERS = 8, PASSWORD_MAX_BYTES = 1024 };

/* ERR_INVALID for one that is too short, or that nobody could type into the sign-in page. */
MUST_CHECK bool password_hash(struct arena *arena, struct str password, struct str *hash,
                              struct error *err);
/* An empty `hash` matches nothing, after as much work as any other. A NUL follows `hash`. */
bool password_matches(struct str hash, struct str password);
