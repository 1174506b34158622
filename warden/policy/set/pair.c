#include "warden/policy/set/pair.h"

#include "warden/policy/rules_internal.h"

#include <stdlib.h>

static void free_changed(void *rules)
{
    rules_free(rules);
}

static bool keep_common(struct arena *arena, struct str_list *list, struct str_list other,
                        struct error *err)
{
    struct names common = {0};
    for (size_t i = 0; i < list->count; i++)
        if (str_list_has(other, list->items[i]) && !names_add(arena, &common, list->items[i], err))
            return false;
    *list = names_list(common);
    return true;
}

/* An agent that was deleted can still be told from others, so that it hears why it is denied. */
static bool narrow_agent(struct arena *arena, struct agent *agent, const struct agent *changed,
                         struct error *err)
{
    if (!changed) {
        agent->tools = (struct str_list){0};
        return true;
    }
    if (agent->auth != changed->auth)
        agent->auth = AGENT_BY_KEY; /* and they have no key in common */
    return keep_common(arena, &agent->keys, changed->keys, err) &&
           keep_common(arena, &agent->tools, changed->tools, err);
}

bool pair_new(const struct rules *old, struct rules **changed, struct str notification,
              struct rules **out, struct error *err)
{
    REQUIRE(!old->changed);
    CLEANUP(rules_freep) struct rules *taken = TAKE(*changed);
    CLEANUP(rules_freep) struct rules *pair = malloc(sizeof *pair);
    if (!pair)
        return fail(err, ERR_RETRY, "no memory for the rules");
    *pair = *old;
    pair->arena = arena_with_limit(old->arena.limit);
    pair->changed = taken;
    pair->stateful.is_used |= taken->stateful.is_used;
    pair->stateful.life_count =
        0; /* so that no mark is pruned which one of the sets still goes by */

    const size_t count = rules_agent_count(old);
    if (!arena_own(&pair->arena, free_changed, TAKE(taken), err) ||
        !arena_copy(&pair->arena, notification, &pair->notification, err) ||
        !(pair->agents = ARENA_NEW(&pair->arena, struct agent, count, err)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct agent *agent = &pair->agents[i];
        *agent = old->agents[i];
        if (!narrow_agent(&pair->arena, agent, rules_agent(pair->changed, agent->name), err))
            return false;
    }
    *out = TAKE(pair);
    return true;
}

const struct rules *pair_changed(const struct rules *rules)
{
    return rules->changed;
}

struct str pair_notification(const struct rules *rules)
{
    return rules->notification;
}
