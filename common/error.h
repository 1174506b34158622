/* error - why something failed: a kind to act on and a sentence to show.
 *
 * Fallible functions return false and fill in their last argument. Callers add context; whoever
 * acts on the error logs it, once. The text may quote hostile input, so escape it on the way out.
 * A text that does not fit ends in "...".
 */
#pragma once
#include "common/base.h"

enum error_kind {
    ERR_INTERNAL, /* our fault, or the system's */
    ERR_INVALID,  /* the input is wrong, and trying again cannot mend it */
    ERR_RETRY,    /* may work later */
};

struct error {
    enum error_kind kind;
    char text[1024];
};

/* These three yield false, for "return fail(...)". Arguments may point into err->text. */
#define fail(err, kind, ...) (error_set(err, kind, __VA_ARGS__), error_false())
/* Appends ": " and the text of errno, which it keeps. The kind is ERR_INTERNAL. */
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_false())
/* Puts "context: " before the text that is there, and keeps the kind. */
#define fail_context(err, ...) (error_add_context(err, __VA_ARGS__), error_false())

void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
void error_set_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_add_context(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Lets the analysers see that fail() is false, and a statement ignore it. */
static inline bool error_false(void)
{
    return false;
}
