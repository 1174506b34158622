/* warden user - the accounts of the people who approve and audit. */
#include "common/text.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/password_input.h"
#include "warden/cli/reading.h"
#include "warden/store/accounts.h"
#include "warden/store/audit.h"
#include "warden/store/requests.h"
#include "warden/store/tokens.h"
#include "warden/web/link.h"

#include <stdio.h>

#define LINE_BYTES MIB

/* What was typed. */
struct order {
    struct str name;
    const char *config_path, *role, *groups, *request, *slack;
    bool password_stdin;

    struct str password_hash;
};

/* Changes the account and audits that. What it puts in *said is printed after the commit. */
typedef bool change_fn(struct database *db, const struct order *order, struct account *account,
                       struct str *said, struct error *err);

static void put_account(struct buf *out, const struct account *account)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", account->name);
    json_put_text(out, "role", role_name(account->role));
    json_put_strings(out, "groups", account->groups);
    json_put_optional(out, "slack", account->slack);
    json_put_bool(out, "has_password", account->password_hash.len > 0);
    json_put_bool(out, "disabled", account->disabled);
    json_close(out, '}');
}

static bool record(struct txn *txn, const char *kind, const struct account *account,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(LINE_BYTES);
    put_account(&payload, account);
    return audit_add(txn, kind, (struct audit_subject){.actor = audit_shell_actor()}, &payload,
                     err);
}

static bool read_groups(struct arena *arena, struct str text, struct str_list *out,
                        struct error *err)
{
    struct str *groups = NULL;
    size_t count = 0;
    for (bool more = text.len > 0; more;) {
        struct str group = {0};
        more = str_cut(text, ',', &group, &text);
        group = str_trim(group);
        if (!str_is(group, "*") && !str_is_name(group, "_.-", 64))
            return fail(err, ERR_INVALID,
                        "\"%.*s\" is no group: use 1 to 64 of A-Z a-z 0-9 _ . - or * for all",
                        STR_ARG(group));
        if (str_list_has((struct str_list){groups, count}, group))
            continue;
        struct str *slot = ARENA_PUSH(arena, groups, count, err);
        if (!slot)
            return false;
        *slot = group;
    }
    *out = (struct str_list){groups, count};
    return true;
}

static bool take_rights(struct arena *arena, const struct order *order, struct account *account,
                        struct error *err)
{
    if (order->role && !role_from_name(str_from(order->role), &account->role))
        return fail(err, ERR_INVALID, "unknown role \"%s\"; use approver, auditor or admin",
                    order->role);
    return !order->groups || read_groups(arena, str_from(order->groups), &account->groups, err);
}

static bool take_slack_id(struct txn *txn, const char *id, struct account *account,
                          struct error *err)
{
    if (!id)
        return true;
    account->slack = str_from(id);
    if (*id && !accounts_is_slack_id(account->slack))
        return fail(err, ERR_INVALID,
                    "--slack takes the ids of the workspace and of the member, as in "
                    "T012AB3CD:U045EF6GH, and not their names");
    struct account *holder = NULL;
    return accounts_get_by_slack(txn, account->slack, &holder, err) &&
           (!holder || str_equal(holder->name, account->name) ||
            fail(err, ERR_INVALID, "%s belongs to %s; free it with `warden user set %s --slack ''`",
                 id, holder->name.ptr, holder->name.ptr));
}

static bool end_sessions(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return tokens_revoke_all(txn, TOKEN_LINK, name, &count, err) &&
           tokens_revoke_all(txn, TOKEN_BROWSER, name, &count, err);
}

static bool end_all_access(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return end_sessions(txn, name, err) && tokens_revoke_all(txn, TOKEN_API, name, &count, err);
}

static bool check_enabled(const struct account *account, struct error *err)
{
    return !account->disabled ||
           fail(err, ERR_INVALID, "%.*s is disabled; see `warden user enable`",
                STR_ARG(account->name));
}

static bool set_rights(struct database *db, const struct order *order, struct account *account,
                       struct str *said, struct error *err)
{
    *said = STR("changed the account");
    return take_rights(&db->txn.arena, order, account, err) &&
           take_slack_id(&db->txn, order->slack, account, err) &&
           accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.changed", account, err);
}

static bool set_password(struct database *db, const struct order *order, struct account *account,
                         struct str *said, struct error *err)
{
    *said = STR("changed the password, and ended the account's sessions");
    account->password_hash = order->password_hash;
    return accounts_update(&db->txn, account, err) && end_sessions(&db->txn, order->name, err) &&
           record(&db->txn, "account.password_changed", account, err);
}

static bool disable(struct database *db, const struct order *order, struct account *account,
                    struct str *said, struct error *err)
{
    *said = STR("disabled the account, and ended its sessions and tokens");
    account->disabled = true;
    return accounts_update(&db->txn, account, err) && end_all_access(&db->txn, order->name, err) &&
           record(&db->txn, "account.disabled", account, err);
}

static bool enable(struct database *db, const struct order *order, struct account *account,
                   struct str *said, struct error *err)
{
    (void)order;
    *said = STR("enabled the account");
    account->disabled = false;
    return accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.enabled", account, err);
}

static bool issue_token(struct database *db, const struct order *order, struct account *account,
                        struct str *said, struct error *err)
{
    return check_enabled(account, err) &&
           tokens_issue(&db->txn, TOKEN_API, order->name, TOKEN_FOREVER, said, err) &&
           record(&db->txn, "account.token_issued", account, err);
}

static bool revoke_tokens(struct database *db, const struct order *order, struct account *account,
                          struct str *said, struct error *err)
{
    *said = STR("ended the account's tokens, links and sessions");
    return end_all_access(&db->txn, order->name, err) &&
           record(&db->txn, "account.tokens_revoked", account, err);
}

static bool issue_link(struct database *db, const struct order *order, struct account *account,
                       struct str *said, struct error *err)
{
    const struct str id = str_from(order->request);
    struct request_row *row = NULL;
    if (id.ptr && !requests_get(&db->txn, id, ROW_READ, &row, err))
        return false;
    if (id.ptr && !row)
        return fail(err, ERR_INVALID, "there is no request %s; see `warden approvals list`",
                    id.ptr);
    return check_enabled(account, err) &&
           link_issue(&db->txn, db->config, order->name, id, said, err) &&
           record(&db->txn, "account.link_issued", account, err);
}

static int carry_out(change_fn *change, const struct order *order)
{
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    struct account *account = NULL;
    struct str said = {0};
    if (!database_open(&db, order->config_path, DATABASE_WRITE, &err) ||
        !accounts_lock(&db.txn, order->name, &account, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!account) {
        error_set(&err, ERR_INVALID, "there is no account \"%.*s\"; see `warden user list`",
                  STR_ARG(order->name));
        return options_fail(EXIT_NOT_DONE, &err);
    }
    if (!change(&db, order, account, &said, &err) || !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("%.*s\n", STR_ARG(said));
    return EXIT_DONE;
}

static struct str parse_name(const char *usage, const struct option_spec *specs, int argc,
                             char **argv)
{
    return str_from(options_parse(&(struct options){usage, specs, 1, 1}, argc, argv)[0]);
}

/* For the commands that take nothing but a name. */
static int run_plain(change_fn *change, const char *usage, int argc, char **argv)
{
    struct order order = {0};
    const struct option_spec specs[] = {{.name = "config", .value = &order.config_path}, {0}};
    order.name = parse_name(usage, specs, argc, argv);
    return carry_out(change, &order);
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
    struct order order = {0};
    const struct option_spec specs[] = {{.name = "config", .value = &order.config_path},
                                        {.name = "role", .value = &order.role, .required = true},
                                        {.name = "group", .value = &order.groups},
                                        {.name = "password-stdin", .given = &order.password_stdin},
                                        {0}};
    struct account account = {.name = parse_name(usage, specs, argc, argv)};

    struct error err = {0};
    if (!accounts_is_name(account.name)) {
        error_set(&err, ERR_INVALID, "a name is 1 to 128 characters of A-Z a-z 0-9 _ . @ + -");
        return options_fail(EXIT_USAGE, &err);
    }
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!take_rights(&arena, &order, &account, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(database_close) struct database db = {0};
    if ((order.password_stdin && !password_input_stdin(&arena, &account.password_hash, &err)) ||
        !database_open(&db, order.config_path, DATABASE_WRITE, &err) ||
        !accounts_insert(&db.txn, &account, &err) ||
        !record(&db.txn, "account.added", &account, &err) || !txn_commit(&db.txn, &err))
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
    struct order order = {0};
    const struct option_spec specs[] = {{.name = "config", .value = &order.config_path},
                                        {.name = "role", .value = &order.role},
                                        {.name = "group", .value = &order.groups},
                                        {.name = "slack", .value = &order.slack},
                                        {0}};
    order.name = parse_name(usage, specs, argc, argv);
    if (order.role || order.groups || order.slack)
        return carry_out(set_rights, &order);
    struct error err = {0};
    error_set(&err, ERR_INVALID, "say what to change, with --role, --group or --slack");
    return options_fail(EXIT_USAGE, &err);
}

static int run_password(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user password NAME [--password-stdin] [--config FILE]\n\n"
        "Asks for a new password on the terminal, and ends the account's sessions.\n"
        "\n"
        "Example: warden user password sre-oncall --password-stdin <password.txt\n";
    struct order order = {0};
    const struct option_spec specs[] = {{.name = "config", .value = &order.config_path},
                                        {.name = "password-stdin", .given = &order.password_stdin},
                                        {0}};
    order.name = parse_name(usage, specs, argc, argv);

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!(order.password_stdin ? password_input_stdin
                               : password_input_terminal)(&arena, &order.password_hash, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return carry_out(set_password, &order);
}

static int run_link(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user link NAME [--request ID] [--config FILE]\n\n"
        "Prints a link that signs the account in once, within an hour. It opens the inbox, or\n"
        "the request's page. Needs the setting `url`.\n"
        "\n"
        "Example: warden user link admin\n";
    struct order order = {0};
    const struct option_spec specs[] = {{.name = "config", .value = &order.config_path},
                                        {.name = "request", .value = &order.request},
                                        {0}};
    order.name = parse_name(usage, specs, argc, argv);
    return carry_out(issue_link, &order);
}

static int run_disable(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user disable NAME [--config FILE]\n\n"
        "Ends the account's sessions and tokens. Its approvals of what still waits stop "
        "counting.\n"
        "\n"
        "Example: warden user disable sre-oncall\n";
    return run_plain(disable, usage, argc, argv);
}

static int run_enable(int argc, char **argv)
{
    static const char usage[] = "usage: warden user enable NAME [--config FILE]\n\n"
                                "Lets a disabled account sign in again. It needs new tokens.\n"
                                "\n"
                                "Example: warden user enable sre-oncall\n";
    return run_plain(enable, usage, argc, argv);
}

static int run_token(int argc, char **argv)
{
    static const char usage[] = "usage: warden user token NAME [--config FILE]\n\n"
                                "Prints a new API token. It is shown only this once.\n"
                                "\n"
                                "Example: warden user token sre-oncall >sre-oncall.token\n";
    return run_plain(issue_token, usage, argc, argv);
}

static int run_revoke(int argc, char **argv)
{
    static const char usage[] = "usage: warden user revoke NAME [--config FILE]\n\n"
                                "Ends all of the account's API tokens, links and sessions.\n"
                                "\n"
                                "Example: warden user revoke sre-oncall\n";
    return run_plain(revoke_tokens, usage, argc, argv);
}

static bool print_account(const struct account *account, bool as_json, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    if (as_json) {
        put_account(&line, account);
    } else {
        const char *entry = account->password_hash.len ? "password" : "link only";
        buf_printf(&line, "%-24.*s  %-8s  %-9s", STR_ARG(account->name), role_name(account->role),
                   account->disabled ? "disabled" : entry);
        for (size_t i = 0; i < account->groups.count; i++)
            buf_printf(&line, "%s%.*s", i ? "," : "  ", STR_ARG(account->groups.items[i]));
        if (account->slack.len)
            buf_printf(&line, "  (Slack %.*s)", STR_ARG(account->slack));
    }
    struct str text = {0};
    if (!buf_finish(&line, &text, err))
        return false;
    text_print(text, TEXT_ONE_LINE);
    putchar('\n');
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] = "usage: warden user list [--json] [--config FILE]\n\n"
                                "Lists each account's name, role, way to sign in, and groups.\n"
                                "\n"
                                "Example: warden user list --json\n";
    const struct reading reading = reading_parse(usage, 0, argc, argv);

    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    struct account *accounts = NULL;
    size_t count = 0;
    bool ok = database_open(&db, reading.config_path, DATABASE_READ, &err) &&
              accounts_list(&db.txn, &accounts, &count, &err);
    for (size_t i = 0; ok && i < count; i++)
        ok = print_account(&accounts[i], reading.as_json, &err);
    return ok ? EXIT_DONE : options_fail(EXIT_NOT_DONE, &err);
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
