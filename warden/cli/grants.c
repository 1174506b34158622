/* warden grants - list and revoke standing approvals. */
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/print.h"
#include "warden/present/describe.h"
#include "warden/request/grant.h"
#include "warden/store/audit.h"

#include <stdio.h>

#define LINE_BYTES (2 * ACTION_MAX_BYTES)

static bool print_grant(const struct grant *grant, bool as_json, struct error *err)
{
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(LINE_BYTES);
        doc_string(doc, "grant", grant->id);
        doc_string(doc, "account", grant->account);
        doc_string(doc, "agent", grant->agent);
        doc_string(doc, "digest", grant->digest);
        doc_string(doc, "given_on", grant->request);
        doc_text(doc, "expires_at", clock_format(grant->expires_at).text);
        if (grant->uses)
            doc_int(doc, "uses", grant->uses);
        doc_int(doc, "used", grant->used);
        doc_raw(doc, "action", grant->action);
        return print_json(doc, err);
    }
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    struct str text = {0};
    if (!json_parse(&arena, grant->action, JSON_MESSAGE_DEPTH, &action, err) ||
        !describe_briefly(&arena, action, &text, err))
        return false;
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    buf_printf(&line, "%s  until %s  by %s  %s  %s  ", grant->id.ptr,
               clock_format(grant->expires_at).text, grant->account.ptr, grant->agent.ptr,
               grant->tool_name.ptr);
    text_add_visible(&line, text, TEXT_ONE_LINE);
    return print_line(&line, err);
}

static bool list_grants(struct database *db, bool as_json, struct error *err)
{
    struct grants grants = {0};
    if (!grants_list(&db->txn, NULL, 0, INT32_MAX, &grants, err))
        return false;
    if (!grants.count && !as_json)
        log_info("no grant is in force");
    for (size_t i = 0; i < grants.count; i++)
        if (!print_grant(&grants.items[i], as_json, err))
            return false;
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] = "usage: warden grants list [--json] [--config FILE]\n"
                                "\n"
                                "Example: warden grants list --json | jq -r .id\n";
    return database_run_list(list_grants, usage, argc, argv);
}

static int run_revoke(int argc, char **argv)
{
    static const char usage[] = "usage: warden grants revoke ID [--config FILE]\n"
                                "\n"
                                "Example: warden grants revoke 7d4c2a8e6f0b1d5f0c3a9e1b\n";
    const struct args args = args_parse(usage, NULL, 1, 1, argc, argv);
    const char *id = args.operands[0];

    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    size_t count = 0;
    if (id[0] && (!database_open(&db, args.config_path, DATABASE_WRITE, &err) ||
                  !grant_revoke(&db.txn, (struct grant_choice){.id = str_from(id)},
                                audit_shell_actor(), &count, &err) ||
                  !txn_commit(&db.txn, &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    if (count == 0) {
        log_error("no grant \"%s\" is in force; see `warden grants list`", id);
        return EXIT_NOT_DONE;
    }
    printf("revoked %s\n", id);
    return EXIT_DONE;
}

int cmd_grants(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "list the grants that are in force", run_list},
        {"revoke", "end a grant", run_revoke},
        {0},
    };
    return options_dispatch("warden grants", table, argc, argv);
}
