/* altered - the ways in which a text may differ from the bytes that it stands for, as a set. */
#pragma once
#include "common/buf.h"

enum altered {
    ALTERED_MASKED = 1 << 0,
    ALTERED_CONTROLS = 1 << 1, /* removed, or a lone carriage return replaced */
    ALTERED_ENCODING = 1 << 2, /* NUL or what is not UTF-8 replaced */
    ALTERED_CUT = 1 << 3,
    ALTERED_PARTIAL = 1 << 4, /* a range that is not the whole file */
};

/* A JSON list of their names, unless the set is empty. */
void altered_put(struct buf *out, const char *key, unsigned altered);
/* What happened to the text, for a sentence. */
void altered_add_phrases(struct buf *out, unsigned altered);
