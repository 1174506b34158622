/* warden agent - list and freeze agents, and manage their tokens. */
#include "common/clock.h"
#include "common/log.h"
#include "warden/cli/agent_token.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/print.h"
#include "warden/request/freeze.h"
#include "warden/store/audit.h"
#include "warden/store/frozen_agents.h"

#include <stdio.h>

#define LINE_BYTES MIB

static bool revoke_tokens(struct database *db, struct str name, struct error *err)
{
    size_t count = 0;
    if (!agent_token_revoke_all(&db->txn, name, audit_shell_actor(), &count, err) ||
        !txn_commit(&db->txn, err))
        return false;
    printf("revoked %zu %s of %.*s\n", count, count == 1 ? "token" : "tokens", STR_ARG(name));
    return true;
}

/* A warden keeps its old rules while the files are broken, and its agents go on asking. */
static bool check_known_if_rules_load(struct database *db, struct str name, struct error *err)
{
    struct error why = {0};
    if (!config_text(db->config, "rules") || database_load_rules(db, &why))
        return agent_token_check_known(db, name, err);
    log_warning("the name is not checked, since the rules do not load: %s", why.text);
    return true;
}

static bool freeze(struct database *db, struct str name, struct error *err)
{
    size_t stopped = 0;
    if (!check_known_if_rules_load(db, name, err) ||
        !freeze_agent(&db->txn, name, audit_shell_actor(), &stopped, err) ||
        !txn_commit(&db->txn, err))
        return false;
    printf("%.*s is frozen; stopped %zu open %s\n", STR_ARG(name), stopped,
           stopped == 1 ? "request" : "requests");
    return true;
}

static bool unfreeze(struct database *db, struct str name, struct error *err)
{
    bool was_frozen = false;
    if (!freeze_lift(&db->txn, name, audit_shell_actor(), &was_frozen, err) ||
        !txn_commit(&db->txn, err))
        return false;
    printf("%.*s %s frozen\n", STR_ARG(name), was_frozen ? "is no longer" : "was not");
    return true;
}

/* The frame of the commands that take one agent's name. */
static int run_on_agent(bool (*act)(struct database *, struct str, struct error *),
                        const char *usage, int argc, char **argv)
{
    const struct args args = args_parse(usage, NULL, 1, 1, argc, argv);
    const struct str name = str_from(args.operands[0]);

    struct error err = {0};
    if (!args_check_agent(name, &err))
        return options_fail(EXIT_USAGE, &err);
    CLEANUP(database_close) struct database db = {0};
    if (!database_open(&db, args.config_path, DATABASE_WRITE, &err) || !act(&db, name, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static bool read_terms(struct arena *arena, const char *life, struct agent_token *token,
                       struct error *err)
{
    const bool has_task = token->terms.task.len > 0;
    if (!args_check_session(token->session.ptr, err))
        return false;
    if (token->session.len && token->kind == TOKEN_START)
        return fail(err, ERR_INVALID, "give --session or --start, not both");
    if ((has_task || token->terms.tools.count) && token->kind == TOKEN_START)
        return fail(err, ERR_INVALID,
                    "give --task and --tools to `warden agent run`, not to --start");
    if (has_task && !token->session.len && !session_new_id(arena, &token->session, err))
        return false;
    token->life_ms = has_task ? SESSION_LIFE_MS : TOKEN_FOREVER;
    if (life && !clock_parse_span(str_from(life), &token->life_ms, err))
        return fail_context(err, "--expires");
    return args_check_agent(token->agent, err);
}

static int run_token(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent token NAME [--session ID] [--task TEXT] [--tools A,B] [--start] "
        "[--expires TIME] [--config FILE]\n\n"
        "Prints a new token for the agent. It is shown only this once.\n\n"
        "  --session ID    it acts in this session alone, and sees no other\n"
        "  --task TEXT     what the user asked for; without --session, in a new session\n"
        "  --tools A,B     the only tools that it may use\n"
        "  --start         it is for whoever starts the agent's sessions and cells\n"
        "  --expires TIME  how long it lasts, like 8h; default: until revoked, or 24h with --task\n"
        "\n"
        "Example: warden agent token assistant --expires 8h\n";
    const char *session = NULL, *life = NULL, *task = NULL, *tools = NULL;
    bool starts = false;
    const struct option_spec own[] = {{"session", .value = &session}, {"task", .value = &task},
                                      {"tools", .value = &tools},     {"start", .given = &starts},
                                      {"expires", .value = &life},    {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);

    struct error err = {0};
    struct agent_token token = {starts ? TOKEN_START : TOKEN_AGENT,
                                .agent = str_from(args.operands[0]), .session = str_from(session)};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (!session_terms_read(&arena, NULL, str_from(task), str_from(tools), &token.terms, &err) ||
        !read_terms(&arena, life, &token, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!agent_token_make(args.config_path, &arena, &token, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (token.session.len && !session)
        log_info("its session is %s", token.session.ptr);
    printf("%s\n", token.text.ptr);
    return EXIT_DONE;
}

static int run_revoke(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent revoke NAME [--config FILE]\n\n"
        "Revokes all of the agent's tokens. To revoke a key, take it out of the rule file.\n"
        "\n"
        "Example: warden agent revoke assistant\n";
    return run_on_agent(revoke_tokens, usage, argc, argv);
}

static int run_freeze(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent freeze NAME [--config FILE]\n\n"
        "Cancels what the agent has waiting, kills its running jobs, and denies what it asks.\n"
        "\n"
        "Example: warden agent freeze assistant\n";
    return run_on_agent(freeze, usage, argc, argv);
}

static int run_unfreeze(int argc, char **argv)
{
    static const char usage[] = "usage: warden agent unfreeze NAME [--config FILE]\n\n"
                                "Lets the agent ask again. What was cancelled stays so.\n"
                                "\n"
                                "Example: warden agent unfreeze assistant\n";
    return run_on_agent(unfreeze, usage, argc, argv);
}

/* `agent` is NULL for a frozen name that the rules lack. */
static bool print_agent(struct str name, const struct agent *agent, bool frozen, bool as_json,
                        struct error *err)
{
    static const char *const proofs[] = {
        [AGENT_BY_KEY] = "key", [AGENT_BY_TOPIC] = "topic", [AGENT_BY_TOKEN] = "token"};
    const char *auth = agent ? proofs[agent->auth] : "none";
    const struct str_list tools = agent ? agent->tools : (struct str_list){0};
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(LINE_BYTES);
        doc_string(doc, "name", name);
        doc_text(doc, "auth", auth);
        doc_bool(doc, "frozen", frozen);
        doc_strings(doc, "tools", tools);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    buf_printf(&line, "%-20.*s  %-6s  %-5s", STR_ARG(name), frozen ? "frozen" : "active", auth);
    for (size_t i = 0; i < tools.count; i++)
        buf_printf(&line, "%s%.*s", i ? "," : "  ", STR_ARG(tools.items[i]));
    return print_visible_line(&line, err);
}

static bool list_agents(struct database *db, bool as_json, struct error *err)
{
    struct str_list frozen;
    if (!database_load_rules(db, err) || !frozen_list(&db->txn, &frozen, err) ||
        !txn_commit(&db->txn, err))
        return false;
    const struct rules *rules = db->rules;
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if (!print_agent(agent->name, agent, str_list_has(frozen, agent->name), as_json, err))
            return false;
    }
    for (size_t i = 0; i < frozen.count; i++)
        if (!rules_agent(rules, frozen.items[i]) &&
            !print_agent(frozen.items[i], NULL, true, as_json, err))
            return false;
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden agent list [--json] [--config FILE]\n\n"
        "Lists the agents in the rules: whether each is frozen, how it is known, and its tools.\n"
        "\n"
        "Example: warden agent list --json\n";
    return database_run_list(list_agents, usage, argc, argv);
}

int cmd_agent(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "list the agents", run_list},
        {"run", "run an agent in a sandbox of its own", cmd_agent_run},
        {"token", "print a new HTTP token for an agent", run_token},
        {"revoke", "revoke an agent's tokens", run_revoke},
        {"freeze", "stop an agent, and all that it has asked for", run_freeze},
        {"unfreeze", "let a frozen agent ask again", run_unfreeze},
        {"marks", "print what an agent is marked with", cmd_agent_marks},
        {"unmark", "end an agent's marks", cmd_agent_unmark},
        {0},
    };
    return options_dispatch("warden agent", table, argc, argv);
}
