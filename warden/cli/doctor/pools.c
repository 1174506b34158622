#include "warden/cli/doctor/doctor.h"
#include "warden/store/executors.h"

#include <stdio.h>

static bool check_level(const struct tool_need *need, struct str level, const char *purpose,
                        const struct executor *executor)
{
    if (str_list_has(executor->levels, level))
        return true;
    printf("The tool %.*s needs isolation: %.*s%s, but the executor %.*s of its pool %.*s %s.\n",
           STR_ARG(need->tool), STR_ARG(level), purpose, STR_ARG(executor->name),
           STR_ARG(need->pool),
           executor->levels.count ? "does not offer it: see executor.isolation"
                                  : "has not said what it offers: start it, or revoke its key");
    return false;
}

/* A job goes to any executor of its pool, so each has to have the level. */
static bool check_tool(const struct tool_need *need, const struct executor_list *all)
{
    size_t serving = 0, unable = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct executor *executor = &all->items[i];
        if (executor->revoked || !str_list_has(executor->pools, need->pool))
            continue;
        serving++;
        if (need->isolation.len)
            unable += !check_level(need, need->isolation, "", executor);
        if (need->has_code_check && !str_is(need->isolation, "container"))
            unable += !check_level(need, STR("container"), " for its code check", executor);
    }
    if (!serving)
        printf("The tool %.*s cannot run: no executor is enrolled for its pool %.*s.\n",
               STR_ARG(need->tool), STR_ARG(need->pool));
    return serving && !unable;
}

bool doctor_examine_pools(struct txn *txn, const struct rules *rules, bool *sound,
                          struct error *err)
{
    struct executor_list all;
    if (!executors_list(txn, &all, err))
        return false;
    *sound = true;
    struct tool_need need;
    for (size_t next = 0; rules_next_need(rules, &next, &need);)
        *sound = check_tool(&need, &all) && *sound;
    if (*sound)
        puts("Every tool's pool has its level of isolation.");
    return true;
}
