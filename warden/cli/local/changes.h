/* local_changes - list a session's staged changes for `warden exec`. */
#pragma once
#include "warden/cli/local/child_executor.h"
#include "warden/model/result.h"

struct local_changes {
    const struct json *shown; /* in the form of warden/present/changes_view.h; NULL if not listed */
    struct str binding;       /* for the job: see struct child_executor */
};

/* Runs the decision's `changes_trial`. False if that ends the request, which *result then answers:
 * see change_set_settle(). It may point into `err`. */
MUST_CHECK bool local_changes_list(struct child_executor *executor, const struct decision *decision,
                                   bool is_repeat, struct arena *arena, struct local_changes *out,
                                   struct result *result, struct error *err);
