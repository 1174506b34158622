/* machine - the service on one machine: where its parts are, and how root works on them.
 *
 * The units in deploy/systemd name the same places. The working directory is MACHINE_SETTINGS.
 *
 * Errors:  a command that failed has had the end of its output shown.
 * Threads: changes the environment, so no other thread may run.
 */
#pragma once
#include "common/config.h"
#include "warden/cli/dev/provision.h"
#include "warden/policy/policy.h"

#define MACHINE_SETTINGS "/etc/warden"
#define MACHINE_CONFIG MACHINE_SETTINGS "/warden.yaml"
#define MACHINE_KAFKA "127.0.0.1:8481"
#define MACHINE_POSTGRES_SOCKETS "/run/warden-postgres"
#define MACHINE_POSTGRES_ADDRESS "%2Frun%2Fwarden-postgres" /* the same, in a URL */
#define MACHINE_POSTGRES_FOLDER "/var/lib/warden-postgres"
#define MACHINE_POSTGRES_DATA MACHINE_POSTGRES_FOLDER "/data"

#define UNIT_KAFKA "warden-kafka.service"
#define UNIT_POSTGRES "warden-postgres.service"
#define UNIT_WARDEN "warden.service"
#define UNIT_EXECUTOR "warden-executor.service"
#define UNIT_BACKUP "warden-backup.timer"
#define MACHINE_UNITS UNIT_KAFKA, UNIT_POSTGRES, UNIT_WARDEN, UNIT_EXECUTOR, UNIT_BACKUP

/* Starts zeroed. */
struct machine {
    struct arena arena;
    struct provision provision;
    struct config *config; /* the warden's */
    struct str owner;      /* the connection string of the tables' owner */
    struct config *executor_config;
    struct rules *rules;
};

/* Waits until no other of these commands runs, and drops the caller's WARDEN_* and PG* variables.
 */
MUST_CHECK bool machine_enter(struct machine *machine, struct error *err);
/* Reads the warden's settings, and refuses those of another kind of installation. */
MUST_CHECK bool machine_load(struct machine *machine, struct error *err);
void machine_release(struct machine *machine);

#define MACHINE_RUN(machine, err, ...) \
    provision_run(&(machine)->provision, NULL, ARGV(__VA_ARGS__), NULL, err)
#define SYSTEMCTL(machine, err, ...) MACHINE_RUN(machine, err, "/bin/systemctl", __VA_ARGS__)
/* Of `systemctl show`. */
MUST_CHECK bool machine_unit_property(struct arena *arena, const char *unit, const char *name,
                                      struct str *out, struct error *err);
/* Starts the unit unless it runs, and waits for `ready`, which may be NULL. If that fails, shows
 * the end of the unit's log. */
MUST_CHECK bool machine_start(struct machine *machine, const char *unit, bool (*ready)(void),
                              struct error *err);
/* The executor first, since its jobs need the warden while they finish. */
MUST_CHECK bool machine_stop_servers(struct machine *machine, struct error *err);

/* install.c: writes the first settings, unless there are some. */
MUST_CHECK bool machine_add_settings(struct machine *machine, struct error *err);
/* All that can be checked, made or fetched before a server is touched. After machine_load(). */
MUST_CHECK bool machine_prepare(struct machine *machine, struct error *err);
/* Migrates, enrols the executor, and makes topics and ACLs. Postgres has to run. */
MUST_CHECK bool machine_provision(struct machine *machine, struct error *err);
