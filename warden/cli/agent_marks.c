/* warden agent marks and unmark - see what an agent is marked with, and end it. */
#include "warden/cli/agent_token.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/policy/stateful/config.h"
#include "warden/store/audit.h"
#include "warden/store/rule_state.h"

#include <stdio.h>

struct target {
    struct str agent, session, mark;
};

typedef bool action_fn(struct database *db, const struct target *target, struct error *err);

static bool list(struct database *db, const struct target *target, struct error *err)
{
    struct state_facts facts = {.owner = {target->agent, target->session, .is_tied = true},
                                .wants_marks = true};
    struct str_list marks = {0};
    if (!database_load_rules(db, err) || !rule_state_lookup(&db->txn, &facts, err) ||
        !txn_commit(&db->txn, err) ||
        !stateful_config_live_marks(rules_stateful_config(db->rules), &facts, db->txn.now,
                                    &db->txn.arena, &marks, err))
        return false;
    for (size_t i = 0; i < marks.count; i++)
        printf("%.*s\n", STR_ARG(marks.items[i]));
    return true;
}

static bool clear(struct database *db, const struct target *target, struct error *err)
{
    struct str_list cleared = {0};
    if (!rule_state_clear_marks(&db->txn, target->agent, target->session, target->mark, &cleared,
                                err))
        return false;
    if (cleared.count == 0)
        return fail(err, ERR_INVALID, "%.*s has no such mark; see `warden agent marks`",
                    STR_ARG(target->agent));
    CLEANUP(buf_release) struct buf payload = buf_with_limit(MIB);
    json_open(&payload, NULL, '{');
    json_put_strings(&payload, "marks", cleared);
    json_put_optional(&payload, "session", target->session);
    json_close(&payload, '}');
    const struct audit_subject subject = {.agent = target->agent, .actor = audit_shell_actor()};
    if (!audit_add(&db->txn, "agent.unmarked", subject, &payload, err) ||
        !txn_commit(&db->txn, err))
        return false;
    for (size_t i = 0; i < cleared.count; i++)
        printf("cleared %.*s\n", STR_ARG(cleared.items[i]));
    return true;
}

static bool check_mark(struct str mark, struct error *err)
{
    return !mark.ptr || mark.len ||
           fail(err, ERR_INVALID, "MARK is empty; leave it out to clear all marks");
}

static int run(action_fn *act, const char *usage, int argc, char **argv)
{
    const char *session = NULL;
    const struct option_spec own[] = {{"session", .value = &session}, {0}};
    const bool writes = act == clear;
    const struct args args = args_parse(usage, own, 1, writes ? 2 : 1, argc, argv);
    const struct target target = {str_from(args.operands[0]), str_from(session),
                                  str_from(args.operands[1])};

    struct error err = {0};
    if (!args_check_session(session, &err) || !check_mark(target.mark, &err) ||
        !args_check_agent(target.agent, &err))
        return options_fail(EXIT_USAGE, &err);
    CLEANUP(database_close) struct database db = {0};
    if (!database_open(&db, args.config_path, writes ? DATABASE_WRITE : DATABASE_READ, &err) ||
        !agent_token_check_known(&db, target.agent, &err) || !act(&db, &target, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

int cmd_agent_marks(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent marks NAME [--session ID] [--config FILE]\n\n"
        "Prints the marks that bind the agent now, one a line.\n\n"
        "  --session ID  those that bind a token which is tied to this session\n\n"
        "Example: warden agent marks support\n";
    return run(list, usage, argc, argv);
}

int cmd_agent_unmark(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent unmark NAME [MARK] [--session ID] [--config FILE]\n\n"
        "Ends a mark, or all, for the agent and each of its sessions. Do it once the agent has\n"
        "been started afresh, and no longer holds what it read.\n\n"
        "  --session ID  only for tokens that are tied to this session\n\n"
        "Example: warden agent unmark support untrusted\n";
    return run(clear, usage, argc, argv);
}
