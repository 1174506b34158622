/* suggest - from the past, changes of rules that spare prompts, and the rules that never fired.
 *
 * A change is printed only after the evaluator has run all of the past through it: it lets nothing
 * through that was refused, makes no verdict stricter, and spares the prompts that it says.
 */
#pragma once
#include "warden/authoring/request_log.h"

/* Writes YAML documents, as docs/authoring.md describes them. A change has to spare `least`
 * prompts.
 */
MUST_CHECK bool suggest_write(struct buf *out, const struct rules *rules, struct request_log *log,
                              int64_t least, struct error *err);
