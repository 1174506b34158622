/* warden user - the accounts of the people who approve and audit. */
#include "common/log.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/password_input.h"
#include "warden/cli/print.h"
#include "warden/oidc/id_token.h"
#include "warden/store/accounts.h"
#include "warden/store/audit.h"
#include "warden/store/requests.h"
#include "warden/store/tokens.h"
#include "warden/web/signin_link.h"

#include <stdio.h>

#define LINE_BYTES MIB

/* What was typed. NULL where a flag was not. */
struct user_flags {
    struct str name, password_hash;
    const char *role, *groups, *request, *slack, *subject;
};

/* Changes a locked account, and adds the audit event. *report is printed after the commit. */
typedef bool change_fn(struct database *db, const struct user_flags *flags, struct account *account,
                       struct str *report, struct error *err);

static bool record(struct txn *txn, const char *kind, const struct account *account,
                   struct error *err)
{
    return accounts_audit(txn, kind, account, audit_shell_actor(), err);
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

/* Sets the role and the groups that the flags name, in memory alone. */
static bool read_rights(struct arena *arena, const struct user_flags *flags,
                        struct account *account, struct error *err)
{
    if (flags->role && !role_from_name(str_from(flags->role), &account->role))
        return fail(err, ERR_INVALID, "unknown role \"%s\"; use approver, auditor or admin",
                    flags->role);
    return !flags->groups || read_groups(arena, str_from(flags->groups), &account->groups, err);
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

/* It has no role until the person signs in, and no way in from before. */
static bool take_subject(struct database *db, const char *text, struct account *account,
                         struct error *err)
{
    const char *issuer = NULL;
    const struct str subject = str_from(text);
    struct account *holder = NULL;
    if (!text)
        return true;
    if (subject.len && !id_token_is_subject(subject))
        return fail(err, ERR_INVALID, "a subject is 1 to 255 characters of ASCII");
    if (subject.len &&
        !(config_require(db->config, "oidc.issuer", &issuer, err) &&
          accounts_lock_by_subject(&db->txn, str_from(issuer), subject, &holder, err)))
        return false;
    if (holder && !str_equal(holder->name, account->name))
        return fail(err, ERR_INVALID,
                    "that subject belongs to %s; free it with `warden user set %s --subject ''`",
                    holder->name.ptr, holder->name.ptr);
    if (holder || (subject.len == 0 && account->subject.len == 0))
        return true;
    account->disabled |= subject.len == 0 && !accounts_has_role(account);
    account->issuer = str_from(issuer);
    account->subject = subject;
    account->password_hash = STR("");
    account->confirmed_until = 0;
    return tokens_end_access(&db->txn, account->name, err);
}

static bool check_untied(const struct account *account, struct error *err)
{
    return account->subject.len == 0 ||
           fail(err, ERR_INVALID,
                "%s signs in through the provider, which also gives it its role and groups",
                account->name.ptr);
}

static bool check_enabled(const struct txn *txn, const struct account *account, struct error *err)
{
    return accounts_may_enter(account, txn->now) ||
           fail(err, ERR_INVALID, "%s %s", account->name.ptr,
                account->disabled ? "is disabled; see `warden user enable`"
                                  : "has to sign in through the provider first");
}

static bool set_rights(struct database *db, const struct user_flags *flags, struct account *account,
                       struct str *report, struct error *err)
{
    *report = STR("changed the account");
    return take_subject(db, flags->subject, account, err) &&
           (!(flags->role || flags->groups) || check_untied(account, err)) &&
           read_rights(&db->txn.arena, flags, account, err) &&
           take_slack_id(&db->txn, flags->slack, account, err) &&
           accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.changed", account, err);
}

static bool set_password(struct database *db, const struct user_flags *flags,
                         struct account *account, struct str *report, struct error *err)
{
    *report = STR("changed the password, and ended the account's sessions");
    account->password_hash = flags->password_hash;
    return check_untied(account, err) && accounts_update(&db->txn, account, err) &&
           tokens_end_sessions(&db->txn, flags->name, err) &&
           record(&db->txn, "account.password_changed", account, err);
}

static bool disable(struct database *db, const struct user_flags *flags, struct account *account,
                    struct str *report, struct error *err)
{
    *report = STR("disabled the account, and ended its sessions and tokens");
    account->disabled = true;
    return accounts_update(&db->txn, account, err) &&
           tokens_end_access(&db->txn, flags->name, err) &&
           record(&db->txn, "account.disabled", account, err);
}

static bool enable(struct database *db, const struct user_flags *flags, struct account *account,
                   struct str *report, struct error *err)
{
    (void)flags;
    *report = STR("enabled the account");
    account->disabled = false;
    return accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.enabled", account, err);
}

static bool issue_token(struct database *db, const struct user_flags *flags,
                        struct account *account, struct str *report, struct error *err)
{
    return check_enabled(&db->txn, account, err) &&
           tokens_issue(&db->txn, TOKEN_API, flags->name, TOKEN_FOREVER, report, err) &&
           record(&db->txn, "account.token_issued", account, err);
}

static bool revoke_tokens(struct database *db, const struct user_flags *flags,
                          struct account *account, struct str *report, struct error *err)
{
    *report = STR("ended the account's tokens, links and sessions");
    return tokens_end_access(&db->txn, flags->name, err) &&
           record(&db->txn, "account.tokens_revoked", account, err);
}

static bool issue_link(struct database *db, const struct user_flags *flags, struct account *account,
                       struct str *report, struct error *err)
{
    const struct str id = str_from(flags->request);
    struct request_row *row = NULL;
    if (id.ptr && !requests_get(&db->txn, id, ROW_READ, &row, err))
        return false;
    if (id.ptr && !row)
        return fail(err, ERR_INVALID, "there is no request %s; see `warden approvals list`",
                    id.ptr);
    return check_enabled(&db->txn, account, err) &&
           signin_link_issue(&db->txn, db->config, flags->name, id, report, err) &&
           record(&db->txn, "account.link_issued", account, err);
}

static int apply_change(change_fn *change, const struct args *args, struct user_flags flags)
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
static int run_plain(change_fn *change, const char *usage, int argc, char **argv)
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
    if (!read_rights(&arena, &flags, &account, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(database_close) struct database db = {0};
    if ((password_stdin && !password_input_stdin(&arena, &account.password_hash, &err)) ||
        !database_open(&db, args.config_path, DATABASE_WRITE, &err) ||
        !accounts_insert(&db.txn, &account, &err) ||
        !record(&db.txn, "account.added", &account, &err) || !txn_commit(&db.txn, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    printf("added %s %.*s\n", role_name(account.role), STR_ARG(account.name));
    return EXIT_DONE;
}

static int run_set(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden user set NAME [--role ROLE] [--group G,G] [--slack TEAM:USER]\n"
        "                       [--subject SUBJECT] [--config FILE]\n\n"
        "--group replaces the account's groups; --group '' leaves it none.\n"
        "--slack lets that Slack member decide as this account; --slack '' ends that.\n"
        "--subject ties it to that person at the OpenID provider; --subject '' unties it.\n"
        "\n"
        "Example: warden user set sre-oncall --group sre,billing\n";
    struct user_flags flags = {0};
    const struct option_spec own[] = {{"role", .value = &flags.role},
                                      {"group", .value = &flags.groups},
                                      {"slack", .value = &flags.slack},
                                      {"subject", .value = &flags.subject},
                                      {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    if (flags.role || flags.groups || flags.slack || flags.subject)
        return apply_change(set_rights, &args, flags);
    log_error("say what to change, with --role, --group, --slack or --subject");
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
    return apply_change(set_password, &args, flags);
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
    return apply_change(issue_link, &args, flags);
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
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(LINE_BYTES);
        doc_string(doc, "name", account->name);
        doc_text(doc, "role", accounts_role_name(account));
        doc_strings(doc, "groups", account->groups);
        doc_optional(doc, "slack", account->slack);
        doc_optional(doc, "issuer", account->issuer);
        doc_optional(doc, "subject", account->subject);
        doc_bool(doc, "has_password", account->password_hash.len > 0);
        doc_bool(doc, "disabled", account->disabled);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    const char *entry = account->subject.len         ? "sign-on"
                        : account->password_hash.len ? "password"
                                                     : "link only";
    buf_printf(&line, "%-24.*s  %-8s  %-9s", STR_ARG(account->name), accounts_role_name(account),
               account->disabled ? "disabled" : entry);
    for (size_t i = 0; i < account->groups.count; i++)
        buf_printf(&line, "%s%.*s", i ? "," : "  ", STR_ARG(account->groups.items[i]));
    if (account->slack.len)
        buf_printf(&line, "  (Slack %.*s)", STR_ARG(account->slack));
    return print_visible_line(&line, err);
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
