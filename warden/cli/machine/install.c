/* The files of the service, and what it needs in its Kafka and Postgres. */
#include "common/io.h"
#include "common/log.h"
#include "warden/cli/dev/agents.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/ready.h"
#include "warden/cli/dev/settings.h"
#include "warden/cli/init/files.h"
#include "warden/cli/machine/machine.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#define KAFKA_SETTINGS(login)                                       \
    "kafka: " MACHINE_KAFKA "\n"                                    \
    "kafka_properties:\n"                                           \
    "  security.protocol: SSL\n"                                    \
    "  ssl.ca.location: " MACHINE_SETTINGS "/" LOGIN_AUTHORITY "\n" \
    "  ssl.certificate.location: " MACHINE_SETTINGS                 \
    "/" LOGIN_FILE(login) "\n"                                      \
                          "  ssl.key.location: " MACHINE_SETTINGS "/" LOGIN_FILE(login) "\n"

static bool write_settings(struct machine *machine, struct error *err)
{
    struct str server = {0}, owner = {0}, postgres = {0};
    if (!io_make_folders("keys", 0755, err) || !folder_add_password(err) ||
        !settings_find_roles(&machine->arena, MACHINE_POSTGRES_ADDRESS, &server, &owner, err) ||
        !arena_printf(&machine->arena, &postgres, err,
                      "postgres: %s\ndatabase_folder: " MACHINE_POSTGRES_FOLDER "\n\n"
                      "# Where `warden backup` writes, every night, and how long it keeps each.\n"
                      "backup: {folder: /var/backups/warden, keep: 7d}\n",
                      server.ptr))
        return false;
    const struct init_change changes[] = {
        {PARTY_WARDEN, "kafka: localhost:9092\n", KAFKA_SETTINGS(LOGIN_WARDEN)},
        {PARTY_WARDEN,
         "#kafka_properties: {security.protocol: ssl, ssl.ca.location: /etc/warden/ca.pem}\n", ""},
        {PARTY_WARDEN, "postgres: host=localhost dbname=warden user=warden\n", postgres.ptr},
        {PARTY_WARDEN, "#topic_acls_enforced", "topic_acls_enforced"},
        {PARTY_EXECUTOR, "kafka: localhost:9092\n",
         KAFKA_SETTINGS(LOGIN_EXECUTOR) "\n# How long a restart waits for running jobs.\n"
                                        "drain_time: 60s\n\n# The same as in warden.yaml.\n"},
    };
    CLEANUP(init_files_wipe)
    struct init_files files = {
        .system = true, .changes = changes, .change_count = ARRAY_LEN(changes)};
    return init_files_write(&files, MACHINE_SETTINGS, err);
}

bool machine_add_settings(struct machine *machine, struct error *err)
{
    if (folder_has(MACHINE_CONFIG))
        return true;
    if (folder_has(MACHINE_POSTGRES_DATA))
        return fail(err, ERR_INVALID,
                    MACHINE_POSTGRES_FOLDER " holds a database, but " MACHINE_CONFIG " is gone. "
                                            "Put it back from a backup's settings.tar");
    return write_settings(machine, err);
}

static bool check_programs(struct error *err)
{
    CLEANUP(globfree) glob_t servers = {0};
    return (folder_has("/usr/bin/java") &&
            glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &servers) == 0) ||
           fail(err, ERR_INVALID,
                "Java or PostgreSQL is missing: apt install default-jre-headless maven postgresql");
}

/* Else both would start, and no job would ever be claimed. */
static bool check_executor_url(const struct machine *machine, struct error *err)
{
    const struct str url = str_from(config_text(machine->executor_config, "url"));
    return !config_text(machine->config, "tls.certificate") || str_starts(url, STR("https://")) ||
           fail(err, ERR_INVALID,
                "the warden serves TLS, so `url` in " MACHINE_SETTINGS "/executor.yaml has to be "
                "https too; give it the one in warden.yaml");
}

static bool load_the_rest(struct machine *machine, struct error *err)
{
    const char *rules = NULL;
    return config_load(MACHINE_SETTINGS "/executor.yaml", &machine->executor_config, err) &&
           check_executor_url(machine, err) &&
           config_require(machine->config, "rules", &rules, err) &&
           rules_load(rules, &machine->rules, err);
}

static bool add_logins(const struct machine *machine, struct error *err)
{
    return io_make_folders("agents", 0700, err) && login_add_servers(err) &&
           (chmod(LOGIN_AUTHORITY, 0644) == 0 ||
            fail_errno(err, "cannot share " LOGIN_AUTHORITY)) &&
           init_give_to_group(LOGIN_FILE(LOGIN_BROKER), "warden-kafka", err) &&
           init_give_to_group(LOGIN_FILE(LOGIN_WARDEN), "warden", err) &&
           init_give_to_group(LOGIN_FILE(LOGIN_EXECUTOR), "warden-executor", err) &&
           init_give_to_group(FOLDER_PASSWORD, "warden-postgres", err) &&
           agents_add_logins(machine->rules, err);
}

static bool write_env(const struct machine *machine, struct error *err)
{
    if (!settings_log_in(LOGIN_OPERATOR, err) ||
        !login_save(LOGIN_OPERATOR, FOLDER_KAFKA_CONFIG, err))
        return false;
    CLEANUP(buf_wipe) struct buf lines = buf_with_limit(MIB);
    settings_add_export(&lines, "WARDEN_CONFIG", STR(MACHINE_CONFIG));
    settings_add_export(&lines, SETTINGS_OWNER, machine->owner);
    settings_add_export(&lines, "WARDEN_KAFKA_PROPERTIES",
                        str_from(getenv("WARDEN_KAFKA_PROPERTIES")));
    settings_add_export(&lines, "KCAT_CONFIG", STR(MACHINE_SETTINGS "/" FOLDER_KAFKA_CONFIG));
    struct str text = {0};
    return buf_finish(&lines, &text, err) && io_write_file(FOLDER_ENV, text, 0600, IO_REPLACE, err);
}

/* Kafka's unit reaches no network, and Maven is not to run as root. */
static bool fetch_kafka(struct machine *machine, struct error *err)
{
    struct str script = {0};
    log_info("looking for Kafka; if it is missing, Maven fetches it (44 MB)");
    return io_beside(&machine->arena, machine->provision.warden.ptr,
                     STR("deploy/local/kafka-fetch.sh"), &script, err) &&
           MACHINE_RUN(machine, err, "/usr/bin/install", "-d", "--mode=700", "--owner=warden-kafka",
                       "--group=warden-kafka", "/var/lib/warden-kafka") &&
           (MACHINE_RUN(machine, err, "/sbin/runuser", "--user=warden-kafka", "--", script.ptr) ||
            fail_context(err, "cannot fetch Kafka"));
}

bool machine_prepare(struct machine *machine, struct error *err)
{
    return check_programs(err) && load_the_rest(machine, err) && add_logins(machine, err) &&
           write_env(machine, err) && fetch_kafka(machine, err) &&
           SYSTEMCTL(machine, err, "daemon-reload");
}

bool machine_provision(struct machine *machine, struct error *err)
{
    const struct config *executor = machine->executor_config;
    const char *key = NULL;
    struct str pools = {0};
    return provision_database(&machine->provision, machine->owner, err) &&
           config_require(executor, "executor.key", &key, err) &&
           provision_join_pools(&machine->arena, config_list(executor, "executor.pools"), &pools,
                                err) &&
           provision_executor(&machine->provision, "local", key, pools.ptr, err) &&
           machine_start(machine, UNIT_KAFKA, ready_kafka, err) &&
           provision_topics(&machine->provision, err);
}
