/* stack - Kafka, Postgres, a warden and an executor, as children of `warden dev`.
 *
 * Errors: a child that failed has had the end of its log shown. A stop signal makes any of these
 *         fail early; program_stopping() tells that from a fault.
 */
#pragma once
#include "warden/cli/dev/child.h"
#include "warden/cli/dev/executor_secrets.h"
#include "warden/cli/dev/ports.h"
#include "warden/cli/dev/provision.h"
#include "warden/policy/policy.h"

#define STACK_ADMIN "admin"

/* In the order in which they stop. */
enum server { SERVER_EXECUTOR, SERVER_WARDEN, SERVER_KAFKA, SERVER_POSTGRES, SERVER_COUNT };

/* Starts zeroed. */
struct stack {
    struct child servers[SERVER_COUNT];
    struct provision provision;
    struct str executor_path;
    struct executor_secrets secrets;
    struct arena arena;
};

/* In the folder that folder_enter() entered. Ends by writing FOLDER_ENV. */
MUST_CHECK bool stack_start(struct stack *stack, const char *rules_path, const struct rules *rules,
                            struct error *err);
/* Fails if a server has ended. Call it often: it also relays their logs. */
MUST_CHECK bool stack_check(struct stack *stack, struct error *err);
/* Adds the topics, ACLs, logins, tokens, pools and secrets of changed rules. The warden waits for
 * SIGHUP. */
MUST_CHECK bool stack_prepare(struct stack *stack, const struct rules *rules, struct error *err);
void stack_stop(struct stack *stack); /* for CLEANUP */

/* A link that signs the admin in once. */
MUST_CHECK bool stack_link(struct stack *stack, struct arena *arena, struct str *link,
                           struct error *err);
