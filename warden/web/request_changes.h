/* request_changes - a request's change set, for changes.html and changes_diffs.html. */
#pragma once
#include "warden/web/request_view.h"

/* Adds nothing if the view has none. The files that the posted form leaves out are ticked. */
MUST_CHECK bool request_changes_put(struct exchange *x, struct doc data,
                                    const struct request_view *view, struct error *err);
