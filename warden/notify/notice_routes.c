#include "warden/notify/notice_routes.h"

bool notice_routes_read(struct arena *arena, const struct notice_routes *routes,
                        const char *setting, struct str value, struct notice_route *out,
                        struct error *err)
{
    *out = (struct notice_route){0};
    if (!routes->read(arena, setting, value, out, err))
        return false;
    for (size_t i = 0; !out->name.len && i < routes->count; i++)
        if (str_equal(routes->items[i].target, out->target))
            out->name = routes->items[i].name;
    return out->name.len || arena_copy(arena, str_from(setting), &out->name, err);
}

static bool add(struct arena *arena, struct notice_routes *routes, const char *setting,
                struct str group, struct str_list values, struct error *err)
{
    CLEANUP(buf_wipe) struct buf joined = buf_with_limit(64 * KIB);
    for (size_t i = 0; i < values.count; i++)
        buf_printf(&joined, "%s%.*s", i ? "," : "", STR_ARG(values.items[i]));
    struct str value = {0};
    struct notice_route route;
    if (!buf_finish(&joined, &value, err))
        return fail_context(err, "%s", setting);
    if (!notice_routes_read(arena, routes, setting, value, &route, err) ||
        !ARENA_PUSH(arena, routes->items, routes->count, err))
        return false;
    route.group = group;
    routes->items[routes->count - 1] = route;
    return true;
}

bool notice_routes_load(struct arena *arena, const struct config *config, const char *setting,
                        const char *map_setting, struct notice_routes *routes, struct error *err)
{
    struct str one = routes->takes_lists ? STR("") : str_from(config_text(config, setting));
    struct str_list values =
        routes->takes_lists ? config_list(config, setting) : (struct str_list){&one, one.len > 0};
    if (values.count && !add(arena, routes, setting, STR(""), values, err))
        return false;
    NODE_EACH (node, config_map(config, map_setting)) {
        struct str name = {0};
        values = (struct str_list){&one, 1};
        if (!arena_printf(arena, &name, err, "%s.%s", map_setting, node->key->text.ptr) ||
            !(routes->takes_lists ? node_texts(arena, node, &values, err)
                                  : node_text(node, &one, err)) ||
            !add(arena, routes, name.ptr, node->key->text, values, err))
            return false;
    }
    return true;
}

const struct notice_route *notice_routes_find(const struct notice_routes *routes, struct str group)
{
    for (size_t i = 0; i < routes->count; i++)
        if (str_equal(routes->items[i].group, group))
            return &routes->items[i];
    return routes->count && !routes->items[0].group.len ? &routes->items[0] : NULL;
}
