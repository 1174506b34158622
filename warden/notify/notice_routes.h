/* notice_routes - where a sink sends each group's messages, as two of its settings say.
 *
 * Trust:   a target may be a secret URL, and goes into no log, error or table. A name may.
 * Memory:  all lives in the arena.
 */
#pragma once
#include "common/config.h"

struct notice_route {
    struct str group;  /* empty for the default route */
    struct str target; /* a channel, a URL, or addresses with commas between */
    struct str name;   /* the same for routes with the same target */
};

struct notice_routes {
    /* Fills in the target from a setting's value. It may also give the name, which is otherwise
     * that of the first setting with this target. */
    bool (*read)(struct arena *arena, const char *setting, struct str value,
                 struct notice_route *route, struct error *err);
    bool takes_lists; /* whose items it is given with commas between */

    struct notice_route *items;
    size_t count;
};

/* The default route, if `setting` is set, and one for each group in the map `map_setting`. */
MUST_CHECK bool notice_routes_load(struct arena *arena, const struct config *config,
                                   const char *setting, const char *map_setting,
                                   struct notice_routes *routes, struct error *err);
/* One that is no group's, and is not added. */
MUST_CHECK bool notice_routes_read(struct arena *arena, const struct notice_routes *routes,
                                   const char *setting, struct str value, struct notice_route *out,
                                   struct error *err);

/* The group's own, or else the default route, or else NULL. */
const struct notice_route *notice_routes_find(const struct notice_routes *routes, struct str group);
