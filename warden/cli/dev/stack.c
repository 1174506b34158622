#include "warden/cli/dev/stack.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/cli/dev/agents.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/ready.h"
#include "warden/cli/dev/settings.h"
#include "warden/cli/local/environment.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_PATIENCE_MS (3 * MINUTE_MS)

/* Postgres has to take its backends and its shared memory along. */
static const struct child servers[SERVER_COUNT] = {
    [SERVER_EXECUTOR] = {"executor", SIGTERM, SIGKILL, .relay = true},
    [SERVER_WARDEN] = {"warden", SIGTERM, SIGKILL, .relay = true},
    [SERVER_KAFKA] = {"kafka", SIGTERM, SIGKILL, .relay = false},
    [SERVER_POSTGRES] = {"postgres", SIGINT, SIGQUIT, .relay = false},
};

#define WARDEN(stack, ...) ARGV((stack)->provision.warden.ptr, __VA_ARGS__)

bool stack_check(struct stack *stack, struct error *err)
{
    /* Backwards, to name the cause and not a server that fell with it. */
    for (size_t i = SERVER_COUNT; i-- > 0;)
        if (!child_check(&stack->servers[i], err))
            return false;
    return true;
}

static bool wait_for(struct stack *stack, enum server server, bool (*ready)(void),
                     struct error *err)
{
    const char *name = servers[server].name;
    const int64_t deadline = clock_monotonic_ms() + START_PATIENCE_MS;
    while (!ready()) {
        if (!stack_check(stack, err))
            return false;
        if (!program_pause(50))
            return fail(err, ERR_RETRY, "interrupted");
        if (clock_monotonic_ms() > deadline)
            return fail(err, ERR_RETRY, "%s is not ready after %s; its log is logs/%s.log", name,
                        clock_format_span(START_PATIENCE_MS).text, name);
    }
    return stack_check(stack, err);
}

/* Keeps what the command prints in a private file, unless that is there. */
static bool keep_output(struct stack *stack, const char *path, const char *const argv[],
                        struct error *err)
{
    struct str secret = {0};
    return folder_has(path) ||
           (provision_run(&stack->provision, &stack->arena, argv, &secret, err) &&
            io_write_file(path, secret, 0600, IO_KEEP_EXISTING, err));
}

static bool start_kafka_and_postgres(struct stack *stack, const struct ports *ports,
                                     struct error *err)
{
    /* kafka.sh would fetch by itself, but in its log, where nobody sees why the start is slow. */
    struct child fetch = {"fetch", SIGTERM, SIGKILL, .relay = true};
    return child_start(&fetch, ARGV("/bin/sh", "-c", "exec sh scripts/kafka-fetch.sh >/dev/null"),
                       OUR_ENV, -1, err) &&
           child_finish(&fetch, err) && login_add_servers(err) &&
           child_start(&stack->servers[SERVER_KAFKA],
                       ARGV("/bin/sh", "scripts/kafka-secured.sh", "kafka",
                            ports->at[PORT_KAFKA].text, ports->at[PORT_CONTROLLER].text, "../keys"),
                       OUR_ENV, -1, err) &&
           child_start(&stack->servers[SERVER_POSTGRES],
                       ARGV("/bin/sh", "scripts/postgres.sh", "postgres",
                            ports->at[PORT_POSTGRES].text, FOLDER_PASSWORD),
                       OUR_ENV, -1, err);
}

static bool has_admin(struct stack *stack, bool *found, struct error *err)
{
    struct str lines = {0};
    if (!provision_run(&stack->provision, &stack->arena, WARDEN(stack, "user", "list", "--json"),
                       &lines, err))
        return false;
    *found = strstr(lines.ptr, "\"name\":\"" STACK_ADMIN "\"");
    return true;
}

static bool add_admin(struct stack *stack, struct error *err)
{
    bool found = folder_has(FOLDER_ADMIN_TOKEN);
    return (found || has_admin(stack, &found, err)) &&
           (found || provision_run(&stack->provision, NULL,
                                   WARDEN(stack, "user", "add", STACK_ADMIN, "--role", "admin",
                                          "--group", "*"),
                                   NULL, err)) &&
           keep_output(stack, FOLDER_ADMIN_TOKEN, WARDEN(stack, "user", "token", STACK_ADMIN), err);
}

/* Enrols the executor for the pools that the rules use, and puts these into its settings. */
static bool enrol_executor(struct stack *stack, const struct rules *rules, bool *changed,
                           struct error *err)
{
    const struct str_list pools = rules_pools(rules);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * MIB);
    struct str names = {0}, list = {0};
    if (!provision_join_pools(&arena, pools, &names, err) ||
        !arena_printf(&arena, &list, err, "[%s]", names.ptr))
        return false;
    *changed = !str_is(list, getenv("WARDEN_EXECUTOR_POOLS"));
    return !pools.count ||
           (provision_executor(&stack->provision, "dev", FOLDER_EXECUTOR_KEY, names.ptr, err) &&
            settings_set("WARDEN_EXECUTOR_POOLS", list.ptr, err));
}

/* Those of later rules are opened by their first job. */
static bool set_levels(const struct rules *rules, struct error *err)
{
    char list[64] = "[container";
    struct tool_need need;
    for (size_t next = 0, len = strlen(list); rules_next_need(rules, &next, &need);)
        if (need.isolation.len && str_find(str_from(list), need.isolation) >= len)
            len +=
                (size_t)snprintf(list + len, sizeof list - len, ",%.*s", STR_ARG(need.isolation));
    snprintf(list + strlen(list), sizeof list - strlen(list), "]");
    return settings_set("WARDEN_EXECUTOR_ISOLATION", list, err);
}

/* Where no tool has `run`, there is no pool to serve. */
static bool start_executor(struct stack *stack, const struct rules *rules, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * MIB);
    const char *const *env = NULL;
    const struct str_list variables = {stack->secrets.variables, stack->secrets.count};
    return stack->servers[SERVER_EXECUTOR].pid || !rules_pools(rules).count ||
           (set_levels(rules, err) && settings_log_in(LOGIN_EXECUTOR, err) &&
            environment_for_executor(&arena, variables, &env, err) &&
            child_start(&stack->servers[SERVER_EXECUTOR], ARGV(stack->executor_path.ptr, "serve"),
                        env, -1, err));
}

bool stack_start(struct stack *stack, const char *rules_path, const struct rules *rules,
                 struct error *err)
{
    memcpy(stack->servers, servers, sizeof servers);
    stack->arena = arena_with_limit(32 * MIB);
    stack->provision.log_name = "setup";
    struct ports ports = {0};
    struct str owner = {0};
    if (!io_sibling_program(&stack->arena, "warden", &stack->provision.warden, err) ||
        !io_sibling_program(&stack->arena, "warden-executor", &stack->executor_path, err) ||
        !executor_secrets_open(&stack->secrets, &stack->arena, rules, err) ||
        !folder_prepare(err) || !ports_choose(&ports, err) ||
        !settings_apply(&stack->arena, &ports, rules_path, &owner, err) ||
        !start_kafka_and_postgres(stack, &ports, err))
        return false;

    /* Kafka is the slower one, so the database is filled meanwhile. */
    bool changed = false;
    if (!wait_for(stack, SERVER_POSTGRES, ready_postgres, err) ||
        !provision_database(&stack->provision, owner, err) || !add_admin(stack, err) ||
        !agents_add_tokens(rules, err) || !agents_add_logins(rules, err) ||
        !enrol_executor(stack, rules, &changed, err) ||
        !wait_for(stack, SERVER_KAFKA, ready_kafka, err) ||
        !provision_topics(&stack->provision, err))
        return false;

    return settings_log_in(LOGIN_WARDEN, err) &&
           child_start(&stack->servers[SERVER_WARDEN], WARDEN(stack, "serve"), OUR_ENV, -1, err) &&
           start_executor(stack, rules, err) && wait_for(stack, SERVER_WARDEN, ready_warden, err) &&
           (!stack->servers[SERVER_EXECUTOR].pid ||
            wait_for(stack, SERVER_EXECUTOR, ready_executor, err)) &&
           settings_export(&stack->arena, owner, err);
}

bool stack_prepare(struct stack *stack, const struct rules *rules, struct error *err)
{
    bool pools_changed = false, secrets_changed = false;
    if (!executor_secrets_reload(&stack->secrets, rules, &secrets_changed, err) ||
        !provision_topics(&stack->provision, err) || !agents_add_tokens(rules, err) ||
        !agents_add_logins(rules, err) || !enrol_executor(stack, rules, &pools_changed, err))
        return false;
    if (pools_changed || secrets_changed)
        child_stop(&stack->servers[SERVER_EXECUTOR]);
    return start_executor(stack, rules, err);
}

bool stack_link(struct stack *stack, struct arena *arena, struct str *link, struct error *err)
{
    if (!provision_run(&stack->provision, arena, WARDEN(stack, "user", "link", STACK_ADMIN), link,
                       err))
        return false;
    *link = str_trim(*link);
    return true;
}

void stack_stop(struct stack *stack)
{
    unlink(FOLDER_ENV);
    for (size_t i = 0; i < SERVER_COUNT; i++)
        child_stop(&stack->servers[i]);
    arena_release(&stack->arena);
}
