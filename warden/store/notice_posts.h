/* notice_posts - the messages that a sink's far end has taken: to tell a flood, to send none twice,
 * and for Slack to update them.
 *
 * Those that take a notification are about its sink, and are for whoever has that sink's turn.
 */
#pragma once
#include "warden/store/notifications.h"

struct notice_post {
    struct str kind, key;   /* of its notification. A digest has no key */
    struct str route;       /* the name of the route, never a webhook's URL */
    struct str channel, ts; /* Slack's name for it; empty if it cannot be updated */
    bool is_superseded;     /* its prompt has been opened anew since */
};

struct notice_posts {
    struct notice_post *items;
    size_t count;
};

MUST_CHECK bool notice_posts_add(struct txn *txn, const struct notification *notification,
                                 const struct notice_post *post, struct error *err);
/* Those with the notification's key. */
MUST_CHECK bool notice_posts_of(struct txn *txn, const struct notification *notification,
                                struct notice_posts *out, struct error *err);

/* In every sink. */
MUST_CHECK bool notice_posts_supersede(struct txn *txn, struct str key, struct error *err);

/* What a lane has posted in the last minute. */
struct notice_minute {
    int64_t singles;
    int64_t next_digest; /* a minute after the last; 0 if there was none */
    int64_t on_route;    /* the messages of all lanes there */
};
MUST_CHECK bool notice_posts_minute(struct txn *txn, const struct notification *notification,
                                    struct str route, struct notice_minute *out, struct error *err);

/* Drops the changes that have no message to update. One that is posted later shows them anyway. */
MUST_CHECK bool notice_posts_drop_idle_changes(struct txn *txn, struct error *err);
/* Forgets the sink's messages that will not change again. */
MUST_CHECK bool notice_posts_prune(struct txn *txn, struct str sink, struct error *err);
