/* rules_path - where the rules are that a command is about. */
#pragma once
#include "common/arena.h"

/* From `given` or, if that is NULL, from the setting `rules`. The path lives in the arena. */
MUST_CHECK bool rules_path_find(struct arena *arena, const char *given, struct str *out,
                                struct error *err);
