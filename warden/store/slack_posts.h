/* slack_posts - the messages that Slack has taken: to update them, and to tell a flood.
 *
 * All but slack_posts_prune() are for whoever has the turn of Slack's notifications.
 */
#pragma once
#include "warden/store/store.h"

struct slack_post {
    struct str key, lane;   /* of its notification. A digest has no key */
    struct str route;       /* the name of the route, never a webhook's URL */
    struct str channel, ts; /* Slack's name for it; empty if it cannot be updated */
    bool is_superseded;     /* its prompt has been opened anew since */
};

struct slack_posts {
    struct slack_post *items;
    size_t count;
};

MUST_CHECK bool slack_posts_add(struct txn *txn, const struct slack_post *post, struct error *err);
MUST_CHECK bool slack_posts_of(struct txn *txn, struct str key, struct slack_posts *out,
                               struct error *err);

/* Any transaction may. */
MUST_CHECK bool slack_posts_supersede(struct txn *txn, struct str key, struct error *err);

/* What a lane has posted in the last minute. */
struct slack_minute {
    int64_t singles;
    int64_t next_digest; /* a minute after the last; 0 if there was none */
    int64_t on_route;    /* the messages of all lanes there */
};
MUST_CHECK bool slack_posts_minute(struct txn *txn, struct str lane, struct str route,
                                   struct slack_minute *out, struct error *err);

/* Drops the changes that have no message to update. One that is posted later shows them anyway. */
MUST_CHECK bool slack_posts_drop_idle_changes(struct txn *txn, struct error *err);
/* Forgets the messages that will not change again. */
MUST_CHECK bool slack_posts_prune(struct txn *txn, struct error *err);
