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
        SOUGHT_OTHER, /* a command, SQL, a boolean or null, for which nothing vouches */
    } kind;
    struct str text;
    struct str relative;   /* of a path: from where a relative one starts; or empty */
    const struct url *url; /* of a link; zeroed if it is no valid URL */
    struct str parameter;  /* of the tool, that it is in */
    struct str name;       /* of the field or parameter that it is a value of */
    const struct parameter *all_parameters; /* of the tool */
    bool is_named_by_agent;                 /* it lies under a key that is not declared */
};

/* Visits what needs a source: each part that is no list or object, and each key that is no field.
 */
typedef bool sought_visit(void *context, const struct value *part, struct error *err);
MUST_CHECK bool sought_each_part(const struct value *value, sought_visit *visit, void *context,
                                 struct error *err);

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
