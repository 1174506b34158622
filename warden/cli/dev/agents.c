#include "warden/cli/dev/agents.h"
#include "warden/cli/database.h"
#include "warden/cli/dev/logins.h"
#include "warden/request/agent_token.h"
#include "warden/store/audit.h"

static bool add_token(struct database *db, struct folder_files *files, struct str agent,
                      struct error *err)
{
    struct str path = {0}, line = {0};
    struct agent_token token = {.kind = TOKEN_AGENT, .agent = agent, .life_ms = TOKEN_FOREVER};
    if (!arena_printf(&files->arena, &path, err, "agents/%.*s.token", STR_ARG(agent)))
        return false;
    return folder_has(path.ptr) ||
           ((db->store || database_open(db, NULL, DATABASE_WRITE, err)) &&
            agent_token_issue(&db->txn, &token, audit_shell_actor(), err) &&
            arena_printf(&files->arena, &line, err, "%.*s\n", STR_ARG(token.text)) &&
            folder_files_add(files, path.ptr, line, err));
}

bool agents_add_tokens(const struct rules *rules, struct error *err)
{
    CLEANUP(folder_files_release) struct folder_files files = folder_files_new();
    CLEANUP(database_close) struct database db = {0};
    for (size_t i = 0; i < rules_agent_count(rules); i++)
        if (!add_token(&db, &files, rules_agent_at(rules, i)->name, err))
            return false;
    return (!db.store || txn_commit(&db.txn, err)) && folder_files_commit(&files, err);
}

static bool add_login(const struct authority *authority, struct folder_files *files,
                      struct str agent, struct error *err)
{
    struct str name = {0}, path = {0}, properties = {0};
    return arena_printf(&files->arena, &name, err, LOGIN_AGENT_PREFIX "%.*s", STR_ARG(agent)) &&
           arena_printf(&files->arena, &path, err, "agents/%.*s.properties", STR_ARG(agent)) &&
           login_add(authority, files, name.ptr, err) &&
           login_describe(&files->arena, name.ptr, &properties, err) &&
           folder_files_add(files, path.ptr, properties, err);
}

bool agents_add_logins(const struct rules *rules, struct error *err)
{
    CLEANUP(folder_files_release) struct folder_files files = folder_files_new();
    struct authority *authority = NULL;
    if (!login_open_authority(&files.arena, &authority, err))
        return false;
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if (agent->auth != AGENT_BY_TOKEN && !add_login(authority, &files, agent->name, err))
            return false;
    }
    return folder_files_commit(&files, err);
}
