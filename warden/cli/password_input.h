/* password_input - read a new password, and hash it. It never stands on a command line. */
#pragma once
#include "common/arena.h"

/* All of standard input, less a byte order mark and one line end. */
MUST_CHECK bool password_input_stdin(struct arena *arena, struct str *hash, struct error *err);
/* Asks twice on the terminal, without echo. */
MUST_CHECK bool password_input_terminal(struct arena *arena, struct str *hash, struct error *err);
