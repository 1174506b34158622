/* decider - who has the say over a cell: a warden, or a rule file that we read ourselves.
 *
 * Memory:  CLEANUP(decider_close) struct decider decider = {.config = ...}. What a call gives
 *          lives in its arena.
 */
#pragma once
#include "common/config.h"
#include "warden/policy/sources/session_terms.h"

struct decider {
    const char *config_path;
    const struct config *config;
    struct str agent, session;
    struct session_terms terms;

    /* Set by decider_open(): these, or else the next two. */
    struct rules *rules;
    struct str rules_path; /* absolute */
    const char *url;
    struct str token; /* a start token */
    bool is_operator; /* we hold the rule file or the database's login, and not just a token */
};

/* With NULL for `rules_path`, the warden at the setting `url`, or else the setting `rules`. Who has
 * no `start_token` but the database's login gets one, which nobody is shown. */
MUST_CHECK bool decider_open(struct arena *arena, struct decider *decider, const char *rules_path,
                             struct error *err);
void decider_close(struct decider *decider);

/* See warden/policy/cell_spec.h. */
MUST_CHECK bool decider_terms(struct arena *arena, const struct decider *decider,
                              const struct json **out, struct error *err);
/* Calls a warden at /v1/cells/SESSION and `rest`: a POST, or a GET if `body` is NULL. */
MUST_CHECK bool decider_call(struct arena *arena, const struct decider *decider, const char *rest,
                             const struct buf *body, const struct json **out, struct error *err);
