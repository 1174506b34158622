/* logins - how clients prove themselves to a private Kafka: by certificates.
 *
 * A broker's list of passwords is fixed while it runs, whereas a new agent's certificate works at
 * once. A login's name is its principal without "User:".
 */
#pragma once
#include "warden/cli/dev/authority.h"
#include "warden/cli/dev/folder.h"

/* deploy/local/kafka-secured.sh names these two. */
#define LOGIN_BROKER "broker"
#define LOGIN_OPERATOR "operator"

#define LOGIN_WARDEN "warden"
#define LOGIN_EXECUTOR "executor-default" /* whichever pools it serves */
#define LOGIN_AGENT_PREFIX "agent-"

/* Its key and certificate. */
#define LOGIN_FILE(name) "keys/" name ".pem"
#define LOGIN_AUTHORITY "keys/ca.crt"

struct login {
    struct {
        const char *name, *value;
    } properties[4]; /* librdkafka's; paths are absolute */
};

MUST_CHECK bool login_find(struct arena *arena, const char *name, struct login *out,
                           struct error *err);
MUST_CHECK bool login_open_authority(struct arena *arena, struct authority **out,
                                     struct error *err);
/* Makes its LOGIN_FILE, unless that is there. */
MUST_CHECK bool login_add(const struct authority *authority, struct folder_files *files,
                          const char *name, struct error *err);
/* Those of the broker, the operator, the warden and the executor. */
MUST_CHECK bool login_add_servers(struct error *err);

/* A properties file for kcat and other clients, with the broker that WARDEN_KAFKA names. */
MUST_CHECK bool login_describe(struct arena *arena, const char *name, struct str *out,
                               struct error *err);
MUST_CHECK bool login_save(const char *name, const char *path, struct error *err);
