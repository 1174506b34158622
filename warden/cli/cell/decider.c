#include "warden/cli/cell/decider.h"

#include "common/clock.h"
#include "warden/cli/agent_token.h"
#include "warden/cli/api_client.h"
#include "warden/cli/args.h"
#include "warden/policy/cell_spec.h"

#include <stdlib.h>
#include <unistd.h>

/* Longer than a run and the wait for its approval. Only this process ever has the token. */
#define OWN_TOKEN_MS (7 * DAY_MS)

static bool open_rules(struct arena *arena, struct decider *decider, const char *path,
                       struct error *err)
{
    const struct agent *agent = NULL;
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    decider->is_operator = true;
    return rules_load(path, &decider->rules, err) &&
           args_find_agent(decider->rules, path, decider->agent.ptr, &agent, err) &&
           arena_printf(arena, &decider->rules_path, err, "%s%s%s",
                        path[0] == '/' ? "" : here ?: ".", path[0] == '/' ? "" : "/", path);
}

bool decider_open(struct arena *arena, struct decider *decider, const char *rules_path,
                  struct error *err)
{
    const struct config *config = decider->config;
    if (rules_path || (!config_text(config, "url") && config_text(config, "rules")))
        return open_rules(arena, decider, rules_path ?: config_text(config, "rules"), err);
    if (!(decider->url = config_text(config, "url")))
        return fail(err, ERR_INVALID,
                    "there are no rules to go by; give --rules FILE, or set WARDEN_URL and "
                    "WARDEN_START_TOKEN for a warden");
    decider->token = str_from(config_text(config, "start_token"));
    if (decider->token.len)
        return true;
    if (!config_text(config, "postgres"))
        return fail(err, ERR_INVALID,
                    "set WARDEN_START_TOKEN to the token that an operator makes with `warden agent "
                    "token %s --start`",
                    decider->agent.ptr);
    struct agent_token own = {TOKEN_START, decider->agent, .life_ms = OWN_TOKEN_MS};
    decider->is_operator = true;
    if (!agent_token_make(decider->config_path, arena, &own, err))
        return false;
    decider->token = own.text;
    return true;
}

void decider_close(struct decider *decider)
{
    rules_freep(&decider->rules);
}

bool decider_call(struct arena *arena, const struct decider *decider, const char *rest,
                  const struct buf *body, const struct json **out, struct error *err)
{
    struct str path, text = {0};
    return arena_printf(arena, &path, err, "/v1/cells/%s%s", decider->session.ptr, rest) &&
           (!body || buf_finish(body, &text, err)) &&
           api_client_send(decider->config, decider->token.ptr, arena, path.ptr, text, out,
                           &(bool){0}, err);
}

bool decider_terms(struct arena *arena, const struct decider *decider, const struct json **out,
                   struct error *err)
{
    if (decider->rules) {
        CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
        struct str text;
        return cell_spec_put_terms(arena, &json, decider->rules,
                                   rules_agent(decider->rules, decider->agent), decider->session,
                                   err) &&
               buf_finish(&json, &text, err) &&
               json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
    }
    if (!decider_call(arena, decider, "", NULL, out, err))
        return false;
    const struct str agent = json_get_string(*out, "agent");
    return str_equal(agent, decider->agent) ||
           fail(err, ERR_INVALID, "the start token is for the agent \"%.*s\", and not for %s",
                STR_ARG(agent), decider->agent.ptr);
}
