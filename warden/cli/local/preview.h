/* local_preview - run a preview for `warden exec`. What cannot be run is shown as missing. */
#pragma once
#include "warden/cli/local/child_executor.h"
#include "warden/policy/stateful/local_state.h"

struct local_preview {
    const struct json
        *shown; /* in the form of warden/present/preview_view.h; NULL if it has none */
    struct str dry_run;
    struct str findings; /* empty if it binds nothing */
};

struct local_preview local_preview(struct child_executor *executor, const struct rules *rules,
                                   struct local_state *state, const struct decision *decision,
                                   struct arena *arena);
/* Makes the dry run again. If it finds something else, that takes the old preview's place. */
MUST_CHECK bool local_preview_holds(struct child_executor *executor, struct local_preview *preview,
                                    struct arena *arena);
