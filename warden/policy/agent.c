/* One entry of `agents`: how it proves who it is, whose it is, and which tools it has. */
#include "warden/policy/rules_internal.h"

#include "common/sign.h"
#include "warden/policy/cell_spec.h"
#include "warden/policy/names.h"
#include "warden/policy/stateful/quotas.h"
#include "warden/policy/yaml_member.h"

enum { AGENT_NAME_MAX_BYTES = 64, ACCOUNT_NAME_MAX_BYTES = 128 };

static bool load_identity(struct arena *arena, const struct node *map, struct agent *agent,
                          struct error *err)
{
    const struct node *auth = node_get(map, "auth"), *keys = node_get(map, "key");
    if ((auth != NULL) == (keys != NULL) || (auth && !str_is_among(auth->text, "topic token")))
        return node_fail(auth ? auth : map->key, err,
                         "an agent needs exactly one of \"auth: token\", \"auth: topic\" and "
                         "\"key: ed25519:...\", which `warden keygen` prints");
    agent->auth = !auth                         ? AGENT_BY_KEY
                  : str_is(auth->text, "topic") ? AGENT_BY_TOPIC
                                                : AGENT_BY_TOKEN;
    if (!node_texts(arena, keys, &agent->keys, err))
        return false;
    if (keys && agent->keys.count == 0)
        return node_fail(keys, err, "the list is empty; give the key that `warden keygen` prints");
    ONE_OR_EACH (key, keys)
        if (!sign_check_public(key->text, err))
            return node_blame(key, err);
    return true;
}

static bool load_owners(struct arena *arena, const struct node *names, struct agent *agent,
                        struct error *err)
{
    if (!node_texts(arena, names, &agent->owners, err))
        return false;
    ONE_OR_EACH (name, names)
        if (!str_is_name(name->text, "_.@+-", ACCOUNT_NAME_MAX_BYTES))
            return node_fail(name, err,
                             "expected an account's name, as `warden user list` shows it");
    return true;
}

static bool load_tools(struct arena *arena, const struct rules *rules, const struct node *list,
                       struct agent *agent, struct error *err)
{
    struct names tools = {0};
    ONE_OR_EACH (name, list)
        if (!rules_require_tool(rules, name, err) ||
            !names_add_once(arena, &tools, name->text, err))
            return false;
    names_sort(tools.items, tools.count, sizeof *tools.items);
    agent->tools = names_list(tools);
    return true;
}

bool agent_load(struct arena *arena, const struct rules *rules, const struct node *map,
                struct agent *out, struct error *err)
{
    *out = (struct agent){.name = map->key->text};
    if (!str_is_name(out->name, "_-", AGENT_NAME_MAX_BYTES))
        return node_fail(map->key, err, "an agent's name is 1 to %d of A-Za-z0-9_-",
                         AGENT_NAME_MAX_BYTES);
    const struct node *tools = NULL, *cell = node_get(map, "cell");
    return node_expect_keys(map, "auth key tools owner team cell ignored_parameters " QUOTAS_KEYS,
                            err) &&
           quotas_load(map, &out->quotas, err) && load_identity(arena, map, out, err) &&
           node_texts(arena, node_get(map, "ignored_parameters"), &out->ignored_parameters, err) &&
           load_owners(arena, node_get(map, "owner"), out, err) &&
           rule_load_group(node_get(map, "team"), &out->team, err) &&
           (!cell || cell_spec_load(arena, cell, &out->cell, err)) &&
           node_require(map, "tools", &tools, err) && load_tools(arena, rules, tools, out, err);
}

bool agent_has_tool(const struct agent *agent, const struct tool *tool)
{
    return names_find(agent->name, tool->agents.items, tool->agents.count, sizeof agent->name) !=
           NULL;
}
