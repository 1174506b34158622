/* warden doctor - checks the servers, and holds the tools against their pools' executors. Only the
 * executor can start a sandbox, so that part is handed over to it. */
#include "warden/cli/doctor/doctor.h"
#include "common/io.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden doctor [--servers] [--pools] [--rules PATH] [--config FILE]\n"
    "\n"
    "Starts real sandboxes, lists each layer and level of isolation that holds, and names the fix\n"
    "for each that does not. Run it as the executor's user, with its settings. It goes on to\n"
    "whatever else the settings name. Exits with 0 unless something has failed.\n"
    "\n"
    "  --servers  start no sandbox; check Kafka and Postgres: TLS, topics, ACLs, schema, role\n"
    "  --pools    start no sandbox; name each tool that its pool cannot run\n"
    "  --rules    hold each database's role against the SQL tools of this rule file\n"
    "\n"
    "Example: warden doctor --servers --pools --config /etc/warden/warden.yaml";

/* A faulty rule file that only the settings name is for --pools to report. */
static bool read_rules(struct arena *arena, const struct config *config, const char *given,
                       struct str *read_only, struct error *err)
{
    CLEANUP(rules_freep) struct rules *rules = NULL;
    const char *path = given ?: config_text(config, "rules");
    if (!path || !rules_load(path, &rules, err))
        return !given;
    return doctor_prepare_databases(arena, rules, !config_map(config, "executor.secrets"),
                                    read_only, err);
}

static int examine_sandboxes(const struct config *config, const char *config_path,
                             const char *rules_path)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct str program, read_only = STR("");
    if (!read_rules(&arena, config, rules_path, &read_only, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!io_sibling_program(&arena, "warden-executor", &program, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    const char *argv[] = {
        program.ptr, "doctor", "--read-only", read_only.ptr, config_path ? "--config" : NULL,
        config_path, NULL};
    pid_t pid = 0;
    int status = 0;
    errno = posix_spawn(&pid, program.ptr, NULL, NULL, (char **)argv, environ);
    if (!errno && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid)
        return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NOT_DONE;
    error_set_errno(&err, "cannot start %s", program.ptr);
    return options_fail(EXIT_NOT_DONE, &err);
}

static int examine_pools(const char *config_path)
{
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    bool sound = false;
    if (!database_open(&db, config_path, DATABASE_READ, &err) || !database_load_rules(&db, &err) ||
        !doctor_examine_pools(&db.txn, db.rules, &sound, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return sound ? EXIT_DONE : EXIT_NOT_DONE;
}

static int examine_servers(const struct config *config, bool is_asked_for)
{
    if (config_text(config, "kafka") || config_text(config, "postgres") ||
        config_text(config, "oidc.issuer") || config_text(config, "proxy.url")) {
        if (!is_asked_for)
            putchar('\n');
        return doctor_examine_servers(config) ? EXIT_DONE : EXIT_NOT_DONE;
    }
    const struct error none = {ERR_INVALID, "--servers needs the setting kafka or postgres"};
    return is_asked_for ? options_fail(EXIT_USAGE, &none) : EXIT_DONE;
}

int cmd_doctor(int argc, char **argv)
{
    bool servers = false, pools = false;
    const char *rules_path = NULL;
    const struct option_spec own[] = {{"rules", .value = &rules_path},
                                      {"servers", .given = &servers},
                                      {"pools", .given = &pools},
                                      {0}};
    const char *config_path = args_parse(usage, own, 0, 0, argc, argv).config_path;
    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    if (!config_load(config_path, &config, &err))
        return options_fail(EXIT_USAGE, &err);

    const bool all = !servers && !pools;
    const bool knows_pools = config_text(config, "rules") && config_text(config, "postgres");
    const int of_sandboxes = all ? examine_sandboxes(config, config_path, rules_path) : EXIT_DONE;
    const int of_servers = all || servers ? examine_servers(config, servers) : EXIT_DONE;
    const int of_pools = pools || (all && knows_pools) ? examine_pools(config_path) : EXIT_DONE;
    return of_sandboxes ?: of_servers ?: of_pools;
}
