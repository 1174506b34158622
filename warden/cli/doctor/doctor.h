/* doctor - what `warden doctor` checks by itself. Each prints what it finds, and changes nothing.
 */
#pragma once
#include "common/config.h"
#include "warden/policy/policy.h"
#include "warden/store/store.h"

/* Whichever of Kafka and Postgres the settings name, and a conclusion. False if something failed.
 */
bool doctor_examine_servers(const struct config *config);
/* *sound: every tool has executors in its pool, and each of them has the level that it needs. */
MUST_CHECK bool doctor_examine_pools(struct txn *txn, const struct rules *rules, bool *sound,
                                     struct error *err);

/* The rest is for this folder alone. */

enum finding {
    FINDING_HOLDS,
    FINDING_WEAK,   /* it works, but is not fit for production */
    FINDING_FAILED, /* it does not work, or is not as the settings claim */
};

struct findings {
    unsigned counts[FINDING_FAILED + 1];
};

/* Prints it at once. */
void findings_add(struct findings *findings, const char *name, enum finding finding,
                  const char *format, ...) PRINTF(4, 5);

/* Each needs its setting, and changes nothing on the server. */
void doctor_examine_kafka(const struct config *config, struct findings *findings);
void doctor_examine_machine(const struct config *config, struct findings *findings);
void doctor_examine_postgres(const struct config *config, struct findings *findings);
void doctor_examine_signon(const struct config *config, struct findings *findings);
void doctor_examine_teams(const struct config *config, struct store *store,
                          struct findings *findings);
/* Puts the proxy in force too, and so comes first. Prints nothing if there is none. */
void doctor_examine_proxy(const struct config *config, struct findings *findings);
/* Slack, the webhooks and e-mail, as far as they are set up. */
void doctor_examine_sinks(const struct config *config, struct findings *findings);
/* Whether the server of a setting's URL takes a connection. It sends nothing, and never prints the
 * URL. `ca` may be NULL. */
void doctor_examine_url(const char *row, const char *setting, const char *url, const char *ca,
                        struct findings *findings);

/* For the executor's doctor. *read_only gets the secrets whose SQL tools never write, with spaces
 * between. `with_secrets` puts those that the rule file lists into our environment. */
MUST_CHECK bool doctor_prepare_databases(struct arena *arena, const struct rules *rules,
                                         bool with_secrets, struct str *read_only,
                                         struct error *err);
