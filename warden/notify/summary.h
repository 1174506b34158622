/* summary - the few lines that tell people that a request waits or was decided, or many were.
 *
 * Trust:   nothing in it is written by an agent or a tool. Mail readers and chat services turn text
 *          into links and markup, and keep it where warden cannot mask or erase it.
 * Memory:  it lives in the transaction's arena.
 */
#pragma once
#include "warden/notify/fold.h"

struct summary {
    struct str id;         /* of the message, the same at every attempt */
    struct str prompt;     /* empty for a digest */
    struct str title, url; /* each is one line */
    struct str text;       /* whole lines, without the URL */
    struct str json;       /* all of this and more: see docs/notifications.md */
};

/* After fold_plan(). `row` holds the notification's prompt now, and `site` starts each link. */
MUST_CHECK bool summary_write(const struct fold *fold, const struct request_row *row,
                              struct str site, struct summary *out, struct error *err);

/* How people are told of a prompt's status: "Approval needed", "Approved", "Denied". */
const char *summary_headline(enum status status);
