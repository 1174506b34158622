/* warden migrate - bring the database up to this version, and set up its roles. */
#include "common/clock.h"
#include "common/text.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/store/erasure.h"
#include "warden/store/roles.h"

#include <stdio.h>

static const char usage[] =
    "usage: warden migrate [--reader ROLE] [--config FILE]\n"
    "\n"
    "Brings the database up to this version. It is safe to repeat.\n"
    "With the setting `postgres_owner` it works as that role, and sets up the role in `postgres`\n"
    "as one that can do a warden's work and cannot change the audit trail.\n"
    "With the setting `retention` it lets wardens erase what is that old; without, it forbids "
    "that.\n"
    "\n"
    "  --reader ROLE  also let this role read the views, and nothing else\n"
    "\n"
    "example: WARDEN_POSTGRES_OWNER='host=db dbname=warden user=owner' warden migrate\n";

static void announce(struct str role, const char *what)
{
    fputs("The role ", stdout);
    text_print(role, TEXT_ONE_LINE);
    printf(" %s.\n", what);
}

static bool set_up_roles(const struct config *config, struct store *store, const char *reader,
                         struct error *err)
{
    const char *server =
        config_text(config, "postgres_owner") ? config_text(config, "postgres") : NULL;
    CLEANUP(txn_end) struct txn txn = {0};
    struct str name = {0};
    bool is_owner = false;
    const int64_t keep_ms = config_number(config, "retention");
    if (!txn_begin(store, &txn, err) || !roles_may_rewrite(&txn, &is_owner, err) ||
        (is_owner && !erasure_allow_retention(&txn, keep_ms, err)) ||
        (server && !roles_set_up_server(&txn, server, &name, err)) ||
        (reader && !roles_set_up_reader(&txn, str_from(reader), err)) || !txn_commit(&txn, err))
        return false;
    if (server)
        announce(name, "may serve, and cannot change the audit trail");
    if (is_owner && keep_ms)
        printf("Wardens may erase what is older than %s.\n", clock_format_span(keep_ms).text);
    if (reader)
        announce(str_from(reader), "may read the views");
    return true;
}

int cmd_migrate(int argc, char **argv)
{
    const char *reader = NULL;
    const struct option_spec own[] = {{"reader", .value = &reader}, {0}};
    const struct args args = args_parse(usage, own, 0, 0, argc, argv);

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(store_freep) struct store *store = NULL;
    if (!config_load(args.config_path, &config, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!store_open_as_owner(config, STORE_MIGRATE, &store, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts("The database is up to date.");
    return set_up_roles(config, store, reader, &err) ? EXIT_DONE
                                                     : options_fail(EXIT_NOT_DONE, &err);
}
