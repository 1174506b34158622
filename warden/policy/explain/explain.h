/* explain - a detailed trace, for people and as JSON. docs/authoring.md has both forms.
 *
 * Trust:   the request's text is hostile, and is escaped here.
 */
#pragma once
#include "common/document.h"
#include "warden/policy/explain/trace.h"

/* Lines that go under a verdict. */
void explain_add_text(struct buf *out, const struct decision *decision, const struct trace *trace);
/* The member "explain". */
void explain_put(struct doc parent, const struct decision *decision, const struct trace *trace);
