/* regex - regular expressions (PCRE2 with JIT).
 *
 * Trust:   patterns come from operators; subjects are hostile, so matching work is capped.
 * Memory:  a pattern ends with its arena.
 * Errors:  ERR_INVALID for bad syntax, bad UTF-8 or a cap reached. That is not "no match".
 * Threads: a pattern never changes once built, so threads may share it.
 */
#pragma once
#include "common/arena.h"

struct regex;

/* In the first two modes "." matches a newline too, so that a second line cannot slip past a deny
 * rule. */
enum regex_mode {
    REGEX_WHOLE,    /* "web-1" admits neither "web-1.example" nor "web-1\n" */
    REGEX_ANYWHERE, /* "^" and "$" match at every line */
    REGEX_MASK,     /* the same, but "." stays in its line; for regex_find_before() */
    REGEX_ECMA,     /* anywhere, with JavaScript's "$", "[^]" and "\u0041" */
};

MUST_CHECK bool regex_new(struct arena *arena, struct str source, enum regex_mode mode,
                          const struct regex **out, struct error *err);
MUST_CHECK bool regex_match(const struct regex *pattern, struct str subject, bool *matched,
                            struct error *err);
/* A subject in UTF-8 that does not start with this is no match, and no error. It may be empty. */
struct str regex_start(const struct regex *pattern);
/* The first match that is not empty and starts in [from, stop), as a part of the subject; without
 * one, found->ptr is NULL. So that a search in many steps stays linear, nothing is checked: the
 * subject must be UTF-8, with a character starting at `from`. */
MUST_CHECK bool regex_find_before(const struct regex *pattern, struct str subject, size_t from,
                                  size_t stop, struct str *found, struct error *err);
