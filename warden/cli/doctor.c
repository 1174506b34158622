/* warden doctor - checks the servers, and holds the tools against their pools' executors. Only the
 * executor can start a sandbox, so that part is handed over to it. */
#include "common/io.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/doctor/findings.h"
#include "warden/policy/policy.h"
#include "warden/store/executors.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden doctor [--servers] [--pools] [--config FILE]\n"
    "\n"
    "Starts real sandboxes, lists each layer and level of isolation that holds, and names the fix\n"
    "for each that does not. Run it as the executor's user, with its settings. It goes on to\n"
    "whatever else the settings name. Exits with 0 unless something has failed.\n"
    "\n"
    "  --servers  start no sandbox; check Kafka and Postgres: TLS, topics, ACLs, schema, role\n"
    "  --pools    start no sandbox; name each tool that its pool cannot run\n"
    "\n"
    "Example: warden doctor --servers --pools --config /etc/warden/warden.yaml";

static int examine_sandboxes(const char *config_path)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct str program;
    if (!io_sibling_program(&arena, "warden-executor", &program, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    const char *argv[] = {program.ptr, "doctor", config_path ? "--config" : NULL, config_path,
                          NULL};
    pid_t pid = 0;
    int status = 0;
    errno = posix_spawn(&pid, program.ptr, NULL, NULL, (char **)argv, environ);
    if (!errno && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid)
        return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NOT_DONE;
    error_set_errno(&err, "cannot start %s", program.ptr);
    return options_fail(EXIT_NOT_DONE, &err);
}

static bool check_level(const struct tool_need *need, struct str level, const char *purpose,
                        const struct executor *executor)
{
    if (str_list_has(executor->levels, level))
        return true;
    printf("The tool %.*s needs isolation: %.*s%s, but the executor %.*s of its pool %.*s %s.\n",
           STR_ARG(need->tool), STR_ARG(level), purpose, STR_ARG(executor->name),
           STR_ARG(need->pool),
           executor->levels.count ? "does not offer it: see executor.isolation"
                                  : "has not said what it offers: start it, or revoke its key");
    return false;
}

/* A job goes to any executor of its pool, so each has to have the level. */
static bool check_tool(const struct tool_need *need, const struct executor_list *all)
{
    size_t serving = 0, unable = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct executor *executor = &all->items[i];
        if (executor->revoked || !str_list_has(executor->pools, need->pool))
            continue;
        serving++;
        if (need->isolation.len)
            unable += !check_level(need, need->isolation, "", executor);
        if (need->has_code_check && !str_is(need->isolation, "container"))
            unable += !check_level(need, STR("container"), " for its code check", executor);
    }
    if (!serving)
        printf("The tool %.*s cannot run: no executor is enrolled for its pool %.*s.\n",
               STR_ARG(need->tool), STR_ARG(need->pool));
    return serving && !unable;
}

static int examine_pools(const char *config_path)
{
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    const char *rules_path = NULL;
    struct executor_list all;
    if (!database_open(&db, config_path, DATABASE_READ, &err) ||
        !config_require(db.config, "rules", &rules_path, &err) ||
        !rules_load(rules_path, &rules, &err) || !executors_list(&db.txn, &all, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    bool sound = true;
    struct tool_need need;
    for (size_t next = 0; rules_next_need(rules, &next, &need);)
        sound = check_tool(&need, &all) && sound;
    if (sound)
        puts("Every tool's pool has its level of isolation.");
    return sound ? EXIT_DONE : EXIT_NOT_DONE;
}

static int examine_servers(const struct config *config, bool is_asked_for)
{
    if (config_text(config, "kafka") || config_text(config, "postgres")) {
        if (!is_asked_for)
            putchar('\n');
        return doctor_examine_servers(config) ? EXIT_DONE : EXIT_NOT_DONE;
    }
    const struct error none = {ERR_INVALID, "--servers needs the setting kafka or postgres"};
    return is_asked_for ? options_fail(EXIT_USAGE, &none) : EXIT_DONE;
}

int cmd_doctor(int argc, char **argv)
{
    const char *config_path = NULL;
    bool servers = false, pools = false;
    const struct option_spec specs[] = {{.name = "config", .value = &config_path},
                                        {.name = "servers", .given = &servers},
                                        {.name = "pools", .given = &pools},
                                        {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    if (!config_load(config_path, &config, &err))
        return options_fail(EXIT_USAGE, &err);

    const bool all = !servers && !pools;
    const bool knows_pools = config_text(config, "rules") && config_text(config, "postgres");
    const int of_sandboxes = all ? examine_sandboxes(config_path) : EXIT_DONE;
    const int of_servers = all || servers ? examine_servers(config, servers) : EXIT_DONE;
    const int of_pools = pools || (all && knows_pools) ? examine_pools(config_path) : EXIT_DONE;
    return of_sandboxes ?: of_servers ?: of_pools;
}
