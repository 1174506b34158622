/* service - what the threads of a running warden share. */
#pragma once
#include "common/sign.h"
#include "warden/policy/policy.h"
#include "warden/store/store.h"

struct service {
    const struct config *config;
    struct store *store;
    struct sign_key key;
    struct active_rules *active_rules;
    const struct slack *slack;                       /* NULL unless it is set up */
    const struct alert_webhook *alert_webhook;       /* the same */
    const struct notifier *request_webhook, *mailer; /* the same */
    const struct oidc_settings *oidc;                /* the same */
    struct quota *quota;
    struct http_intake *http_intake;
    struct long_poll *long_poll;
    struct checkpoint_signer *signer;
};

/* Holds the current rules, so that they can be replaced while threads use the old ones. Only one
 * thread may replace them. */
struct active_rules;

MUST_CHECK bool active_rules_new(struct active_rules **out, struct error *err);
void active_rules_free(struct active_rules *active);
/* Stores the rules first, so that no decision names a set that cannot be looked up. Takes them
 * over only if it succeeds. */
MUST_CHECK bool active_rules_replace(struct active_rules *active, struct store *store,
                                     struct rules **rules, struct error *err);
/* The same for rules that may be incomplete: they come into force beside the last whole set, as a
 * pair (warden/policy/set/pair.h), and `warning` becomes an alert. May take them if it fails. */
MUST_CHECK bool active_rules_pair(struct active_rules *active, struct store *store,
                                  struct rules **rules, struct str warning, struct error *err);
/* The current rules, which stay valid until the arena is released. */
MUST_CHECK bool active_rules_borrow(struct active_rules *active, struct arena *arena,
                                    const struct rules **out, struct error *err);
