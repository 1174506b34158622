/* warden setup, backup and restore - a lasting service on one machine. */
#include "common/io.h"
#include "common/log.h"
#include "common/text.h"
#include "warden/cli/commands.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/ready.h"
#include "warden/cli/machine/backups.h"
#include "warden/store/store.h"

#include <stdio.h>
#include <stdlib.h>

/* While it is there, the database is empty or has not been recovered. */
#define RESTORING "restoring"

static bool check_is_whole(struct error *err)
{
    return !folder_has(RESTORING) ||
           fail(err, ERR_INVALID, "a restore has not finished; run `warden restore` again");
}

static bool is_migrated(const struct machine *machine)
{
    CLEANUP(store_freep) struct store *store = NULL;
    struct error ignored = {0};
    return store_open(machine->config, STORE_EXPECT_CURRENT, &store, &ignored);
}

/* Kafka is the slower one, so it starts while the database is filled. */
static bool start_kafka_and_postgres(struct machine *machine, struct error *err)
{
    log_info("starting Kafka and PostgreSQL");
    return machine_start(machine, UNIT_KAFKA, NULL, err) &&
           machine_start(machine, UNIT_POSTGRES, ready_postgres, err);
}

static bool add_first_backup(struct machine *machine, struct error *err)
{
    const char *folder = NULL;
    int64_t newest = 0;
    return config_require(machine->config, "backup.folder", &folder, err) &&
           backups_find_newest(folder, &newest, err) && (newest || backups_add(machine, err));
}

/* With the unit's user and variables, so that a mistake is found while the warden still runs. */
static bool check_settings(struct machine *machine, struct error *err)
{
    return MACHINE_RUN(machine, err, "/bin/systemd-run", "--quiet", "--pipe", "--collect",
                       "--uid=warden", "--property=EnvironmentFile=-/etc/default/warden",
                       "--property=ProtectHome=yes", "--property=StateDirectory=warden",
                       "--property=StateDirectoryMode=0700", "--property=UMask=0077",
                       machine->provision.warden.ptr, "serve", "--check",
                       ("--config=" MACHINE_CONFIG)) ||
           fail(err, ERR_INVALID,
                "the warden would not start, so no server was touched. A file that its settings "
                "name has to be readable by the group warden");
}

static bool set_up(struct machine *machine, bool restart_all, struct error *err)
{
    if (!machine_enter(machine, err) || !check_is_whole(err) ||
        !MACHINE_RUN(machine, err, "/bin/systemd-sysusers", "warden.conf") ||
        !machine_add_settings(machine, err) || !machine_load(machine, err) ||
        !machine_prepare(machine, err) || !check_settings(machine, err))
        return false;

    const bool has_data = folder_has(MACHINE_POSTGRES_DATA);
    if (!machine_stop_servers(machine, err) ||
        (restart_all && !SYSTEMCTL(machine, err, "stop", UNIT_KAFKA, UNIT_POSTGRES)) ||
        !start_kafka_and_postgres(machine, err) ||
        (has_data && !is_migrated(machine) && !backups_add(machine, err)) ||
        !machine_provision(machine, err))
        return false;
    sync(); /* the scripts do not wait for a new database, or Kafka's jars, to be on disk */

    log_info("starting the warden and the executor");
    return SYSTEMCTL(machine, err, "enable", MACHINE_UNITS) &&
           machine_start(machine, UNIT_BACKUP, NULL, err) &&
           machine_start(machine, UNIT_WARDEN, NULL, err) &&
           machine_start(machine, UNIT_EXECUTOR, NULL, err) && add_first_backup(machine, err);
}

int cmd_setup(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden setup [--restart-all]\n"
        "\n"
        "Makes this machine a lasting service, as root: a private Kafka and PostgreSQL, a warden, "
        "an\n"
        "executor and a nightly backup, all under systemd. Settings and rules are in /etc/warden.\n"
        "Run it again after you change the settings, or add an agent on Kafka or a pool. It keeps\n"
        "your files, makes a backup before it migrates, and restarts the warden and the executor.\n"
        "\n"
        "  --restart-all  restart Kafka and PostgreSQL too, as an upgrade of the package does\n"
        "\n"
        "Example: warden setup\n";
    bool restart_all = false;
    const struct option_spec specs[] = {{"restart-all", .given = &restart_all}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    CLEANUP(machine_release) struct machine machine = {0};
    if (!set_up(&machine, restart_all, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("\nwarden runs, and starts with the machine.\n\n  Web       ");
    text_print(str_from(config_text(machine.config, "url")), TEXT_ONE_LINE);
    puts("\n  Settings  " MACHINE_CONFIG ", with the rules beside it\n"
         "  Commands  as root, after `. " MACHINE_SETTINGS "/" FOLDER_ENV
         "`. Without single sign-on:\n"
         "            warden user add admin --role admin --group '*' && warden user link admin\n"
         "  Logs      journalctl --unit 'warden*'");
    return EXIT_DONE;
}

int cmd_backup(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden backup\n"
        "\n"
        "Saves the database, the checkpoints and /etc/warden of the service that `warden setup` "
        "has\n"
        "made, while it runs. A timer does this every night. The backup goes into the setting\n"
        "backup.folder, where those that are older than backup.keep are then removed.\n"
        "\n"
        "Example: warden backup\n";
    options_parse(&(struct options){usage, (const struct option_spec[]){{0}}, 0, 0}, argc, argv);
    struct error err = {0};
    CLEANUP(machine_release) struct machine machine = {0};
    if (!machine_enter(&machine, &err) || !check_is_whole(&err) || !machine_load(&machine, &err) ||
        !machine_start(&machine, UNIT_POSTGRES, ready_postgres, &err) ||
        !backups_add(&machine, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

/* As the warden's user and with its login, since it adds to the checkpoints. */
static bool recover(struct machine *machine, struct error *err)
{
    struct str report = {0};
    unsetenv("WARDEN_KAFKA_PROPERTIES");
    if (!provision_run(&machine->provision, &machine->arena,
                       ARGV("/sbin/runuser", "--user=warden", "--", machine->provision.warden.ptr,
                            "recover", "--restored"),
                       &report, err))
        return false;
    text_print(report, TEXT_KEEP_LINES);
    return true;
}

static bool restore(struct machine *machine, const char *given, struct error *err)
{
    CLEANUP(freep) char *path = realpath(given, NULL);
    if (!path)
        return fail_errno(err, "cannot find the backup %s", given);
    if (!machine_enter(machine, err) ||
        !MACHINE_RUN(machine, err, "/bin/systemd-sysusers", "warden.conf") ||
        !backups_restore_settings(machine, path, err) || !machine_load(machine, err) ||
        !machine_prepare(machine, err) || !machine_stop_servers(machine, err) ||
        !SYSTEMCTL(machine, err, "stop", UNIT_POSTGRES) ||
        !io_write_file(RESTORING, str_from(path), 0600, IO_REPLACE, err) ||
        !backups_make_room(machine, path, err) || !start_kafka_and_postgres(machine, err) ||
        !backups_restore_database(machine, path, err) || !machine_provision(machine, err))
        return false;
    sync();
    return recover(machine, err) &&
           (unlink(RESTORING) == 0 ||
            fail_errno(err, "cannot remove " MACHINE_SETTINGS "/" RESTORING));
}

int cmd_restore(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden restore BACKUP\n"
        "\n"
        "Puts the database of `warden setup` back to a backup, and runs `warden recover`. The "
        "present\n"
        "database is moved aside. On a new machine, run it before `warden setup`: there it also\n"
        "restores /etc/warden. The warden stays stopped until you run `warden setup`.\n"
        "\n"
        "Example: warden restore /var/backups/warden/20270101T030000Z\n";
    char **operands = options_parse(
        &(struct options){usage, (const struct option_spec[]){{0}}, 1, 1}, argc, argv);
    struct error err = {0};
    CLEANUP(machine_release) struct machine machine = {0};
    if (!restore(&machine, operands[0], &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts("\nThe backup is restored. `warden setup` starts the warden and the executor.");
    return EXIT_DONE;
}
