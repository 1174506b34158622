/* warden user - the accounts of the people who approve and audit. */
#include "common/log.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/password_input.h"
#include "warden/cli/print.h"
#include "warden/cli/user_change.h"

#include <stdio.h>

#define LINE_BYTES MIB

static int apply_change(user_change_fn *change, const struct args *args, struct user_flags flags)
{
    flags.name = str_from(args->operands[0]);
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    struct account *account = NULL;
    struct str report = {0};
    if (!database_open(&db, args->config_path, DATABASE_WRITE, &err) ||
        !accounts_lock(&db.txn, flags.name, &account, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!account) {
        log_error("there is no account \"%s\"; see `warden user list`", flags.name.ptr);
        return EXIT_NOT_DONE;
    }
    if (!change(&db, &flags, account, &report, &err) || !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("%.*s\n", STR_ARG(report));
    return EXIT_DONE;
}

/* For the commands that take nothing but a name. */
static int run_plain(user_change_fn *change, const char *usage, int argc, char **argv)
{
    const struct args args = args_parse(usage, NULL, 1, 1, argc, argv);
    return apply_change(change, &args, (struct user_flags){0});
}

static int run_add(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user add NAME --role ROLE [--group G,G] [--password-stdin] "
        "[--config FILE]\n\n"
        "ROLE is approver, auditor or admin. The group * is every group.\n"
        "Until `warden user password` gives it one, an account without a password signs in by "
        "link.\n"
        "\n"
        "Example: warden user add sre-oncall --role approver --group sre\n";
    struct user_flags flags = {0};
    bool password_stdin = false;
    const struct option_spec own[] = {{"role", .value = &flags.role, .required = true},
                                      {"group", .value = &flags.groups},
                                      {"password-stdin", .given = &password_stdin},
                                      {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    struct account account = {.name = str_from(args.operands[0])};
    if (!accounts_is_name(account.name)) {
        log_error("a name is 1 to 128 characters of A-Z a-z 0-9 _ . @ + -");
        return EXIT_USAGE;
    }

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!user_change_read_rights(&arena, &flags, &account, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(database_close) struct database db = {0};
    if ((password_stdin && !password_input_stdin(&arena, &account.password_hash, &err)) ||
        !database_open(&db, args.config_path, DATABASE_WRITE, &err) ||
        !user_change_add(&db, &account, &err) || !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("added %s %.*s\n", role_name(account.role), STR_ARG(account.name));
    return EXIT_DONE;
}

static int run_set(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user set NAME [--role ROLE] [--group G,G] [--slack TEAM:USER] [--config "
        "FILE]\n\n"
        "--group replaces the account's groups; --group '' leaves it none.\n"
        "--slack lets that Slack member decide as this account; --slack '' ends that.\n"
        "\n"
        "Example: warden user set sre-oncall --group sre,billing\n";
    struct user_flags flags = {0};
    const struct option_spec own[] = {{"role", .value = &flags.role},
                                      {"group", .value = &flags.groups},
                                      {"slack", .value = &flags.slack},
                                      {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    if (flags.role || flags.groups || flags.slack)
        return apply_change(user_change_rights, &args, flags);
    log_error("say what to change, with --role, --group or --slack");
    return EXIT_USAGE;
}

static int run_password(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user password NAME [--password-stdin] [--config FILE]\n\n"
        "Asks for a new password on the terminal, and ends the account's sessions.\n"
        "\n"
        "Example: warden user password sre-oncall --password-stdin <password.txt\n";
    struct user_flags flags = {0};
    bool password_stdin = false;
    const struct option_spec own[] = {{"password-stdin", .given = &password_stdin}, {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!(password_stdin ? password_input_stdin
                         : password_input_terminal)(&arena, &flags.password_hash, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return apply_change(user_change_password, &args, flags);
}

static int run_link(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user link NAME [--request ID] [--config FILE]\n\n"
        "Prints a link that signs the account in once, within an hour. It opens the inbox, or\n"
        "the request's page. Needs the setting `url`.\n"
        "\n"
        "Example: warden user link admin\n";
    struct user_flags flags = {0};
    const struct option_spec own[] = {{"request", .value = &flags.request}, {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    return apply_change(user_change_issue_link, &args, flags);
}

static int run_disable(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user disable NAME [--config FILE]\n\n"
        "Ends the account's sessions and tokens. Its approvals of what still waits stop "
        "counting.\n"
        "\n"
        "Example: warden user disable sre-oncall\n";
    return run_plain(user_change_disable, usage, argc, argv);
}

static int run_enable(int argc, char **argv)
{
    static const char usage[] = "usage: warden user enable NAME [--config FILE]\n\n"
                                "Lets a disabled account sign in again. It needs new tokens.\n"
                                "\n"
                                "Example: warden user enable sre-oncall\n";
    return run_plain(user_change_enable, usage, argc, argv);
}

static int run_token(int argc, char **argv)
{
    static const char usage[] = "usage: warden user token NAME [--config FILE]\n\n"
                                "Prints a new API token. It is shown only this once.\n"
                                "\n"
                                "Example: warden user token sre-oncall >sre-oncall.token\n";
    return run_plain(user_change_issue_token, usage, argc, argv);
}

static int run_revoke(int argc, char **argv)
{
    static const char usage[] = "usage: warden user revoke NAME [--config FILE]\n\n"
                                "Ends all of the account's API tokens, links and sessions.\n"
                                "\n"
                                "Example: warden user revoke sre-oncall\n";
    return run_plain(user_change_revoke_tokens, usage, argc, argv);
}

static bool print_account(const struct account *account, bool as_json, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    if (as_json) {
        user_change_put(&line, account);
    } else {
        const char *entry = account->password_hash.len ? "password" : "link only";
        buf_printf(&line, "%-24.*s  %-8s  %-9s", STR_ARG(account->name), role_name(account->role),
                   account->disabled ? "disabled" : entry);
        for (size_t i = 0; i < account->groups.count; i++)
            buf_printf(&line, "%s%.*s", i ? "," : "  ", STR_ARG(account->groups.items[i]));
        if (account->slack.len)
            buf_printf(&line, "  (Slack %.*s)", STR_ARG(account->slack));
    }
    return (as_json ? print_line : print_visible_line)(&line, err);
}

static bool list_accounts(struct database *db, bool as_json, struct error *err)
{
    struct account *accounts = NULL;
    size_t count = 0;
    bool ok = accounts_list(&db->txn, &accounts, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = print_account(&accounts[i], as_json, err);
    return ok;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] = "usage: warden user list [--json] [--config FILE]\n\n"
                                "Lists each account's name, role, way to sign in, and groups.\n"
                                "\n"
                                "Example: warden user list --json\n";
    return database_run_list(list_accounts, usage, argc, argv);
}

int cmd_user(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"add", "create an account", run_add},
        {"list", "list the accounts", run_list},
        {"set", "change an account's role, groups or Slack id", run_set},
        {"password", "give an account a new password", run_password},
        {"link", "print a one-use sign-in link", run_link},
        {"token", "print a new API token", run_token},
        {"revoke", "end an account's tokens and sessions", run_revoke},
        {"disable", "shut an account out", run_disable},
        {"enable", "let a disabled account in again", run_enable},
        {0},
    };
    return options_dispatch("warden user", table, argc, argv);
}
