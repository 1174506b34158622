/* origin - what an approver is told of a session's task, and of where a request's values were seen.
 *
 * It is a JSON object with `task`, `origin` and `sources`, which docs/api.md describes.
 *
 * Trust:   each `value` is an agent's text, and `task` a user's.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/sources/sources.h"

struct origin_value {
    struct sought value;
    bool was_asked; /* by a rule's `from` */
};

/* Sets decision->origin_values: those that rules asked about, then the first few addresses, links
 * and commands. `search` may be NULL. */
MUST_CHECK bool origin_choose_values(struct arena *arena, const struct scope *scope,
                                     const struct value *parameters,
                                     const struct sources_search *search, struct decision *decision,
                                     struct error *err);
/* *out is empty if there is nothing to tell. */
MUST_CHECK bool origin_write(struct arena *arena, const struct rules *rules,
                             const struct state_owner *owner, struct str task,
                             struct history history, const struct decision *decision,
                             struct str *out, struct error *err);
/* *out is NULL for an empty text. An array, as older rows have it, becomes the member `origin`. */
MUST_CHECK bool origin_parse(struct arena *arena, struct str text, const struct json **out,
                             struct error *err);
/* An item of `origin` or `sources` as a sentence, for a terminal or a chat. */
void origin_describe(struct buf *out, const struct json *item);
