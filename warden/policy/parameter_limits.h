/* parameter_limits - the keys of a declaration that bound its values, and hold no declaration. */
#pragma once
#include "warden/policy/parameter.h"

MUST_CHECK bool parameter_limits_load(struct arena *arena, const struct node *map,
                                      struct parameter *out, struct parameter_extra *extra,
                                      struct error *err);
MUST_CHECK bool parameter_limits_load_ecma(struct arena *arena, const struct node *node,
                                           struct pattern *out, struct error *err);
/* `list` is `one_of`, or NULL. Its values are held to what `out` declares so far. */
MUST_CHECK bool parameter_limits_load_choices(struct arena *arena, const struct node *list,
                                              struct parameter *out, struct error *err);
