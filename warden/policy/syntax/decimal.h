/* decimal - numbers exactly as written, of any length. Nothing is ever rounded.
 *
 * Trust:   the text is hostile. Work and memory follow its length, never its exponent.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

/* 0.DIGITS times ten to the power of `point`. The zeroed one is zero. */
struct decimal {
    struct str digits; /* with no zero at either end */
    int64_t point;
    bool negative;
};

/* `text` is a number in JSON's grammar, with an exponent of 18 digits at most. */
MUST_CHECK bool decimal_parse(struct arena *arena, struct str text, struct decimal *out,
                              struct error *err);
int decimal_compare(const struct decimal *a, const struct decimal *b); /* like strcmp */
bool decimal_is_integer(const struct decimal *number);
/* A JSON number. Equal numbers give equal text: 25.0 and 2.5e1 are both "25". */
MUST_CHECK bool decimal_format(struct arena *arena, const struct decimal *number, struct str *out,
                               struct error *err);

enum { DECIMAL_STEP_DIGITS = 18 };
/* Above zero, and of no more digits than that. */
bool decimal_is_step(const struct decimal *number);
bool decimal_is_multiple(const struct decimal *number, const struct decimal *step);
