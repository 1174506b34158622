/* terminal_view - a request as an approver reads it in `warden approvals` or `warden exec`.
 *
 * Each part starts with a blank line and its heading, and adds nothing if there is nothing to show.
 *
 * Trust:   all of it is hostile. Nothing in it can move the cursor or pass for a line of ours.
 * Errors:  those that are not returned show at buf_finish().
 */
#pragma once
#include "common/json.h"

#define TERMINAL_VIEW_BYTES (64 * MIB)

/* One line below a heading, or none for an empty text. */
void terminal_view_add_value(struct buf *out, struct str label, struct str text);

/* What runs, its parameters and its permissions: all that describe_action() gives. */
MUST_CHECK bool terminal_view_add_action(struct buf *out, struct arena *arena,
                                         const struct json *action, struct error *err);
void terminal_view_add_claims(struct buf *out, struct str justification,
                              struct str source_log_line);

/* The change set that `action` applies or runs on, or NULL. Whole, it is every file and then the
 * diffs. The summary has the counts, and the first files of those that stand out. */
enum changes_detail { CHANGES_WHOLE, CHANGES_SUMMARY };
MUST_CHECK bool terminal_view_add_changes(struct buf *out, struct arena *arena,
                                          const struct json *changes, const struct json *action,
                                          enum changes_detail detail, struct error *err);

/* These take the member of that name in docs/api.md, or NULL. */
/* `told` has the members of warden/policy/sources/origin.h, or is NULL. */
void terminal_view_add_origin(struct buf *out, const struct json *told);
void terminal_view_add_preview(struct buf *out, const struct json *preview);
void terminal_view_add_needs(struct buf *out, const struct json *needs);
void terminal_view_add_result(struct buf *out, const struct json *result);
