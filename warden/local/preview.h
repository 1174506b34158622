/* local_preview - run a preview for `warden exec`. */
#pragma once
#include "warden/local/executor.h"
#include "warden/policy/memory/state.h"

/* In the form of warden/prelude/preview.h. NULL if the tool has none. */
const struct json *local_preview(struct local_executor *executor, const struct rules *rules,
                                 struct memory_state *memory, const struct decision *decision,
                                 struct arena *arena);
