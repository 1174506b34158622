#include "warden/cli/dev/stack.h"

#include "common/clock.h"
#include "common/http_client.h"
#include "common/io.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "common/program.h"
#include "common/sign.h"
#include "warden/cli/dev/agents.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/settings.h"
#include "warden/cli/local/environment.h"
#include "warden/store/postgres_info.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define START_PATIENCE_MS (3 * MINUTE_MS)
#define OUR_ENV ((const char *const *)environ)

/* Postgres has to take its backends and its shared memory along. */
static const struct child servers[SERVER_COUNT] = {
    [SERVER_EXECUTOR] = {"executor", SIGTERM, SIGKILL, .relay = true},
    [SERVER_WARDEN] = {"warden", SIGTERM, SIGKILL, .relay = true},
    [SERVER_KAFKA] = {"kafka", SIGTERM, SIGKILL, .relay = false},
    [SERVER_POSTGRES] = {"postgres", SIGINT, SIGQUIT, .relay = false},
};

/* Runs a command to its end, and returns what it printed. */
static bool run(struct arena *arena, const char *const argv[], struct str *printed,
                struct error *err)
{
    struct child child = {"setup", SIGTERM, SIGKILL, .relay = false};
    CLEANUP(closep) const int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return fail_errno(err, "cannot make room for a command's output");
    CLEANUP(buf_wipe) struct buf bytes = buf_with_limit(16 * MIB);
    if (!child_start(&child, argv, OUR_ENV, output, err) || !child_finish(&child, err))
        return false;
    return !printed || (lseek(output, 0, SEEK_SET) == 0 && io_read_all(output, &bytes, err) &&
                        arena_copy_buf(arena, &bytes, printed, err));
}

#define WARDEN(stack, ...) ARGV((stack)->warden_path.ptr, __VA_ARGS__)

bool stack_check(struct stack *stack, struct error *err)
{
    /* Backwards, to name the cause and not a server that fell with it. */
    for (size_t i = SERVER_COUNT; i-- > 0;)
        if (!child_check(&stack->servers[i], err))
            return false;
    return true;
}

#define LOOK_MS 1000

DEFINE_CLEANUP(rd_kafka_t *, rd_kafka_destroy)
DEFINE_CLEANUP(const struct rd_kafka_group_list *, rd_kafka_group_list_destroy)

static rd_kafka_t *quiet_client(void)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct login login;
    struct error ignored = {0};
    if (!login_find(&arena, LOGIN_OPERATOR, &login, &ignored))
        return NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < ARRAY_LEN(login.properties); i++)
        rd_kafka_conf_set(conf, login.properties[i].name, login.properties[i].value, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set(conf, "bootstrap.servers", getenv("WARDEN_KAFKA"), NULL, 0);
    rd_kafka_conf_set(conf, "reconnect.backoff.max.ms", "100", NULL, 0);
    char why[256];
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
    if (!client)
        rd_kafka_conf_destroy(conf);
    return client;
}

/* Each ready_*() looks once, for a second or so at most, at the address in the environment. */
static bool ready_kafka(void)
{
    CLEANUP(rd_kafka_destroyp) rd_kafka_t *client = quiet_client();
    CLEANUP(rd_kafka_metadata_destroyp) const struct rd_kafka_metadata *cluster = NULL;
    return client && !rd_kafka_metadata(client, 1, NULL, &cluster, LOOK_MS) &&
           cluster->broker_cnt > 0;
}

static bool ready_postgres(void)
{
    return postgres_info_ping(getenv("WARDEN_POSTGRES"));
}

/* After a crash, a group still lists the members of the last run for a while. */
static bool group_reads(const struct rd_kafka_group_info *group, const char *topic)
{
    for (int i = 0; i < group->member_cnt && str_is(str_from(group->state), "Stable"); i++) {
        const struct rd_kafka_group_member_info *member = &group->members[i];
        if (str_is(str_from(member->client_id), settings_client_id()) &&
            member->member_assignment &&
            memmem(member->member_assignment, (size_t)member->member_assignment_size, topic,
                   strlen(topic)))
            return true;
    }
    return false;
}

/* `topic` is the start of a name. */
static bool is_being_read(const char *topic)
{
    CLEANUP(rd_kafka_destroyp) rd_kafka_t *client = quiet_client();
    CLEANUP(rd_kafka_group_list_destroyp) const struct rd_kafka_group_list *list = NULL;
    if (!client || rd_kafka_list_groups(client, NULL, &list, LOOK_MS))
        return false;
    for (int i = 0; i < list->group_cnt; i++)
        if (group_reads(&list->groups[i], topic))
            return true;
    return false;
}

/* It has been given the jobs, so it can build sandboxes. */
static bool ready_executor(void)
{
    return is_being_read("warden.jobs.");
}

static bool ready_warden(void)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct http_call call = {
        .base_url = getenv("WARDEN_URL"), .path = "/healthz", .timeout_ms = LOOK_MS};
    struct http_reply reply = {0};
    struct error ignored = {0};
    return http_send(&arena, &call, &reply, &ignored) && reply.status == 200 &&
           is_being_read("warden.requests");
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
static bool keep_output(struct arena *arena, const char *path, const char *const argv[],
                        struct error *err)
{
    struct str secret = {0};
    return folder_has(path) || (run(arena, argv, &secret, err) &&
                                io_write_file(path, secret, 0600, IO_KEEP_EXISTING, err));
}

/* Both listeners want a certificate, and what no ACL allows is refused. With no replica to fall
 * back on, a write is on disk before it is acknowledged. */
static bool start_kafka(struct stack *stack, const struct ports *ports, struct error *err)
{
    const char *port = ports->at[PORT_KAFKA].text, *controller = ports->at[PORT_CONTROLLER].text;
    struct str listeners = {0};
    struct str advertised = {0};
    return login_add_servers(err) &&
           arena_printf(&stack->arena, &listeners, err,
                        "listeners=SSL://127.0.0.1:%s,CONTROLLER://127.0.0.1:%s", port,
                        controller) &&
           arena_printf(&stack->arena, &advertised, err, "advertised.listeners=SSL://127.0.0.1:%s",
                        port) &&
           child_start(
               &stack->servers[SERVER_KAFKA],
               ARGV("/bin/sh", "scripts/kafka.sh", "kafka", port, controller, listeners.ptr,
                    advertised.ptr, "listener.security.protocol.map=SSL:SSL,CONTROLLER:SSL",
                    "inter.broker.listener.name=SSL", "ssl.client.auth=required",
                    "log.flush.interval.messages=1", "ssl.keystore.type=PEM",
                    ("ssl.keystore.location=../" LOGIN_FILE(LOGIN_BROKER)),
                    "ssl.truststore.type=PEM", ("ssl.truststore.location=../" LOGIN_AUTHORITY),
                    "ssl.principal.mapping.rules=RULE:^UID=(.*)$/$1/",
                    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                    ("super.users=User:" LOGIN_BROKER ";User:" LOGIN_OPERATOR)),
               OUR_ENV, -1, err);
}

static bool start_kafka_and_postgres(struct stack *stack, const struct ports *ports,
                                     struct error *err)
{
    /* kafka.sh would fetch by itself, but in its log, where nobody sees why the start is slow. */
    struct child fetch = {"fetch", SIGTERM, SIGKILL, .relay = true};
    return child_start(&fetch, ARGV("/bin/sh", "-c", "exec sh scripts/kafka-fetch.sh >/dev/null"),
                       OUR_ENV, -1, err) &&
           child_finish(&fetch, err) && start_kafka(stack, ports, err) &&
           child_start(&stack->servers[SERVER_POSTGRES],
                       ARGV("/bin/sh", "scripts/postgres.sh", "postgres",
                            ports->at[PORT_POSTGRES].text, FOLDER_PASSWORD),
                       OUR_ENV, -1, err);
}

static bool has_admin(struct stack *stack, bool *found, struct error *err)
{
    struct str lines = {0};
    if (!run(&stack->arena, WARDEN(stack, "user", "list", "--json"), &lines, err))
        return false;
    *found = strstr(lines.ptr, "\"name\":\"" STACK_ADMIN "\"");
    return true;
}

static bool add_admin(struct stack *stack, struct error *err)
{
    bool found = folder_has(FOLDER_ADMIN_TOKEN);
    return (found || has_admin(stack, &found, err)) &&
           (found ||
            run(NULL, WARDEN(stack, "user", "add", STACK_ADMIN, "--role", "admin", "--group", "*"),
                NULL, err)) &&
           keep_output(&stack->arena, FOLDER_ADMIN_TOKEN,
                       WARDEN(stack, "user", "token", STACK_ADMIN), err);
}

/* Enrols the executor for the pools that the rules use, and puts these into its settings. */
static bool enrol_executor(struct stack *stack, const struct rules *rules, bool *changed,
                           struct error *err)
{
    const struct str_list pools = rules_pools(rules);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * MIB);
    CLEANUP(buf_release) struct buf joined = buf_with_limit(MIB);
    for (size_t i = 0; i < pools.count; i++)
        buf_printf(&joined, "%s%.*s", i ? "," : "", STR_ARG(pools.items[i]));
    struct str names = {0};
    struct str list = {0};
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    if (!buf_finish(&joined, &names, err) ||
        !arena_printf(&arena, &list, err, "[%.*s]", STR_ARG(names)))
        return false;
    *changed = !str_is(list, getenv("WARDEN_EXECUTOR_POOLS"));
    return !pools.count || (sign_key_load(FOLDER_EXECUTOR_KEY, &key, err) &&
                            run(NULL,
                                WARDEN(stack, "executor", "enrol", "dev", "--key", key.public_text,
                                       "--pool", names.ptr),
                                NULL, err) &&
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

static bool migrate(struct stack *stack, struct str owner, struct error *err)
{
    const bool done = settings_set(SETTINGS_OWNER, owner.ptr, err) &&
                      run(NULL, WARDEN(stack, "migrate"), NULL, err);
    unsetenv(SETTINGS_OWNER);
    return done;
}

/* The broker learns of both in order, so the ACLs hold by the time that a new topic can be used. */
static bool create_topics(struct stack *stack, struct error *err)
{
    return settings_log_in(LOGIN_OPERATOR, err) &&
           run(NULL,
               WARDEN(stack, "topics", "--apply-acls", "--executor-principal",
                      ("User:" LOGIN_EXECUTOR)),
               NULL, err) &&
           run(NULL, WARDEN(stack, "topics", "--create"), NULL, err);
}

bool stack_start(struct stack *stack, const char *rules_path, const struct rules *rules,
                 struct error *err)
{
    memcpy(stack->servers, servers, sizeof servers);
    stack->arena = arena_with_limit(32 * MIB);
    struct ports ports = {0};
    struct str owner = {0};
    if (!io_sibling_program(&stack->arena, "warden", &stack->warden_path, err) ||
        !io_sibling_program(&stack->arena, "warden-executor", &stack->executor_path, err) ||
        !executor_secrets_open(&stack->secrets, &stack->arena, rules, err) ||
        !folder_prepare(err) || !ports_choose(&ports, err) ||
        !settings_apply(&stack->arena, &ports, rules_path, &owner, err) ||
        !start_kafka_and_postgres(stack, &ports, err))
        return false;

    /* Kafka is the slower one, so the database is filled meanwhile. */
    bool changed = false;
    if (!wait_for(stack, SERVER_POSTGRES, ready_postgres, err) || !migrate(stack, owner, err) ||
        !add_admin(stack, err) || !agents_prepare(rules, err) ||
        !enrol_executor(stack, rules, &changed, err) ||
        !wait_for(stack, SERVER_KAFKA, ready_kafka, err) || !create_topics(stack, err))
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
        !create_topics(stack, err) || !agents_prepare(rules, err) ||
        !enrol_executor(stack, rules, &pools_changed, err))
        return false;
    if (pools_changed || secrets_changed)
        child_stop(&stack->servers[SERVER_EXECUTOR]);
    return start_executor(stack, rules, err);
}

bool stack_link(struct stack *stack, struct arena *arena, struct str *link, struct error *err)
{
    if (!run(arena, WARDEN(stack, "user", "link", STACK_ADMIN), link, err))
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
