/* target - the `url` and `query` of an `http` tool.
 *
 * Trust:   values are hostile. Each is encoded for its place, and stays there: inside one segment
 *          of the path, or inside one item of the query. Only `one_of` values reach the host.
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"

struct target {
    struct template url;
    struct template_map query;
    const struct url *origin; /* for its scheme, host and port, if they are fixed; else NULL */
};

/* `map` is the tool's `run`. */
MUST_CHECK bool target_load(struct arena *arena, const struct parameter *parameters,
                            const struct node *map, struct target *out, struct error *err);
/* The URL as it is sent: http or https, in ASCII, with no fragment. */
MUST_CHECK bool target_fill(struct arena *arena, const struct target *target,
                            const struct value *parameters, const struct scope *scope,
                            struct str *out, struct error *err);
