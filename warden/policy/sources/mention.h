/* mention - whether a text names a value as a whole, and not by chance. docs/tasks.md has the
 * terms.
 *
 * Trust:   values and texts are hostile. A budget bounds the work.
 */
#pragma once
#include "warden/policy/value.h"

/* A value, as it is looked for. */
struct sought {
    enum sought_kind {
        SOUGHT_TEXT,
        SOUGHT_ADDRESS,
        SOUGHT_LINK,
        SOUGHT_PATH,
        SOUGHT_INTEGER,
        SOUGHT_NUMBER,
        SOUGHT_COMMAND, /* nothing vouches for one */
    } kind;
    struct str text;
    struct str relative;   /* of a path: from where a relative one starts; or empty */
    const struct url *url; /* of a link; zeroed if it is no valid URL */
    struct str parameter;  /* of the tool, that it is in */
    struct str name;       /* of the field or parameter that it is a value of */
};

/* `value` is present, and no list or object. A string that is one address or link counts as that.
 */
MUST_CHECK bool sought_from_value(struct arena *arena, const struct scope *scope,
                                  const struct value *value, struct sought *out, struct error *err);

/* Whether the text is the value and nothing else, however short. */
MUST_CHECK bool mention_is(const struct sought *sought, struct str text, bool *out,
                           struct error *err);
/* Takes its work off *budget, and fails if that runs out. A NUL has to follow the text. */
MUST_CHECK bool mention_find(const struct sought *sought, struct str text, int64_t *budget,
                             bool *out, struct error *err);
/* Whether it is in the text at all, in any case and even inside a word. This vouches for nothing. A
 * NUL has to follow the text.
 */
bool mention_resembles(const struct sought *sought, struct str text);
