/* warden executor - enrol, list and revoke the keys of executors. */
#include "common/json.h"
#include "common/log.h"
#include "common/sign.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/print.h"
#include "warden/store/audit.h"
#include "warden/store/executors.h"

#include <stdio.h>

enum { NAME_BYTES = 64, MAX_POOLS = 64 };

#define RECORD_BYTES (64 * KIB)

static bool record(struct txn *txn, const char *kind, const struct executor *executor,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(RECORD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "name", executor->name);
    json_put_string(&payload, "key", executor->public_key);
    json_put_strings(&payload, "pools", executor->pools);
    if (executor->levels.count)
        json_put_strings(&payload, "levels", executor->levels);
    json_put_bool(&payload, "revoked", executor->revoked);
    json_close(&payload, '}');
    return audit_add(txn, kind, (struct audit_subject){.actor = audit_shell_actor()}, &payload,
                     err);
}

static bool read_pools(struct str text, struct str room[static MAX_POOLS], struct str_list *pools,
                       struct error *err)
{
    *pools = (struct str_list){room, 0};
    for (bool more = true; more;) {
        struct str pool;
        more = str_cut(text, ',', &pool, &text);
        if (!str_is_name(pool, "_-", NAME_BYTES))
            return fail(err, ERR_INVALID,
                        "--pool: \"%.*s\" is not 1 to 64 characters of A-Z a-z 0-9 _ -",
                        STR_ARG(pool));
        if (pools->count == MAX_POOLS)
            return fail(err, ERR_INVALID, "--pool: more than %d pools", MAX_POOLS);
        if (!str_list_has(*pools, pool))
            room[pools->count++] = pool;
    }
    return true;
}

static bool check_name(struct str name, struct error *err)
{
    return str_is_name(name, "_.-", NAME_BYTES) ||
           fail(err, ERR_INVALID, "an executor's name is 1 to 64 characters of A-Z a-z 0-9 _ . -");
}

static int run_enrol(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden executor enrol NAME --key PUBLIC [--pool POOL[,POOL]] [--config FILE]\n"
        "\n"
        "Lets the key claim the jobs of these pools (default: default). Enrolling it again sets\n"
        "its pools. To rotate a key, enrol the new one under the same name and revoke the old.\n"
        "\n"
        "Example: warden executor enrol build-1 --key \"$(cat executor.pub)\" --pool default\n";
    const char *key = NULL, *pools = "default";
    const struct option_spec own[] = {
        {"key", .value = &key, .required = true}, {"pool", .value = &pools}, {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    const char *name = args.operands[0];

    struct error err = {0};
    struct str room[MAX_POOLS];
    struct executor executor = {.public_key = str_from(key), .name = str_from(name)};
    if (!check_name(executor.name, &err) || !sign_check_public(executor.public_key, &err) ||
        !read_pools(str_from(pools), room, &executor.pools, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(database_close) struct database db = {0};
    bool changed = false;
    if (!database_open(&db, args.config_path, DATABASE_WRITE, &err) ||
        !executors_enrol(&db.txn, &executor, &changed, &err) ||
        (changed && !record(&db.txn, "executor.enrolled", &executor, &err)) ||
        !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("%s %s enrolled for %s\n", name, changed ? "is" : "was already", pools);
    return EXIT_DONE;
}

static bool revoke_keys(struct txn *txn, const char *name, const char *key, size_t *count,
                        struct error *err)
{
    struct executor_list all;
    if (!executors_list(txn, &all, err))
        return false;
    bool found = false;
    for (size_t i = 0; i < all.count; i++) {
        struct executor *executor = &all.items[i];
        if (!str_is(executor->name, name) || (key && !str_is(executor->public_key, key)))
            continue;
        found = executor->revoked = true;
        bool changed = false;
        if (!executors_revoke(txn, executor->public_key, &changed, err) ||
            (changed && !record(txn, "executor.revoked", executor, err)))
            return false;
        *count += changed;
    }
    return found || fail(err, ERR_INVALID, "there is no executor %s%s; see `warden executor list`",
                         name, key ? " with this key" : "");
}

static int run_revoke(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden executor revoke NAME [--key PUBLIC] [--config FILE]\n"
        "\n"
        "Revokes all of an executor's keys, or one, for good. Its running jobs are stopped.\n"
        "\n"
        "Example: warden executor revoke build-1\n";
    const char *key = NULL;
    const struct option_spec own[] = {{"key", .value = &key}, {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    const char *name = args.operands[0];

    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    size_t count = 0;
    if (!database_open(&db, args.config_path, DATABASE_WRITE, &err) ||
        !revoke_keys(&db.txn, name, key, &count, &err) || !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("revoked %zu %s of %s\n", count, count == 1 ? "key" : "keys", name);
    return EXIT_DONE;
}

static bool print_executor(const struct executor *executor, bool as_json, struct error *err)
{
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(RECORD_BYTES);
        doc_string(doc, "name", executor->name);
        doc_string(doc, "key", executor->public_key);
        doc_strings(doc, "pools", executor->pools);
        if (executor->levels.count)
            doc_strings(doc, "levels", executor->levels);
        doc_bool(doc, "revoked", executor->revoked);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf line = buf_with_limit(RECORD_BYTES);
    buf_printf(&line, "%-20.*s  %-8s  %.*s  ", STR_ARG(executor->name),
               executor->revoked ? "revoked" : "enrolled", STR_ARG(executor->public_key));
    for (size_t i = 0; i < executor->pools.count; i++)
        buf_printf(&line, "%s%.*s", i ? "," : "", STR_ARG(executor->pools.items[i]));
    for (size_t i = 0; i < executor->levels.count; i++)
        buf_printf(&line, "%s%.*s", i ? "," : "  ", STR_ARG(executor->levels.items[i]));
    return print_visible_line(&line, err);
}

static bool list_executors(struct database *db, bool as_json, struct error *err)
{
    struct executor_list all;
    if (!executors_list(&db->txn, &all, err))
        return false;
    if (!all.count && !as_json)
        log_info("no executor is enrolled");
    for (size_t i = 0; i < all.count; i++)
        if (!print_executor(&all.items[i], as_json, err))
            return false;
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] = "usage: warden executor list [--json] [--config FILE]\n"
                                "\n"
                                "Example: warden executor list --json\n";
    return database_run_list(list_executors, usage, argc, argv);
}

int cmd_executor(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"enrol", "let an executor's key claim the jobs of some pools", run_enrol},
        {"list", "list the keys of executors", run_list},
        {"revoke", "revoke an executor's keys", run_revoke},
        {0},
    };
    return options_dispatch("warden executor", table, argc, argv);
}
