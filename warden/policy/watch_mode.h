/* watch_mode - rules with `mode: watch`, which say what they would have done and do nothing.
 *
 * They are not among a tool's rules, so nothing that decides can see them. The tool has a twin with
 * them, by which each request is decided once more, and of that only the verdict is kept.
 */
#pragma once
#include "warden/policy/rules.h"

/* Takes the watched rules out of a loaded tool, and gives it its twin if there are any. */
MUST_CHECK bool watch_set_apart(struct arena *arena, struct tool *tool, struct error *err);
/* Fills in decision->watch, and adds the watched rules to a trace. The tool has a twin. */
void watch_judge(const struct agent *agent, const struct tool *tool, const struct request *request,
                 const struct evidence *evidence, int64_t now_ms, struct arena *arena,
                 struct decision *decision);
/* The member "watch", unless no watched rule matched. */
void watch_put(struct buf *out, const struct watch_report *report);
