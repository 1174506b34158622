#include "executor/filter/setup.h"

bool setup_filter(struct arena *arena, const struct config *config, struct str_list secrets,
                  const struct json *action, struct filter **out, struct error *err)
{
    const struct str_list ours = config_list(config, "executor.mask");
    const struct json *mask = json_get(action, "mask");
    if (mask && !json_is(mask, JSON_ARRAY))
        return fail(err, ERR_INVALID, "an action's mask must be a list of patterns");
    struct str *patterns = ARENA_NEW(arena, struct str, ours.count + (mask ? mask->count : 0), err);
    if (!patterns)
        return false;
    size_t count = 0;
    for (; count < ours.count; count++)
        patterns[count] = ours.items[count];
    JSON_EACH (item, mask) {
        if (!json_is(item, JSON_STRING))
            return fail(err, ERR_INVALID, "an action's mask must be a list of patterns");
        patterns[count++] = item->text;
    }
    return filter_new(arena, secrets, (struct str_list){patterns, count}, out, err) ||
           (!mask && fail_context(err, "executor.mask"));
}
