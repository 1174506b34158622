#include "warden/policy/run/kind.h"

bool kind_require_choice(const struct node *map, const char *key, const char *choices,
                         struct str *out, struct error *err)
{
    const struct node *node = NULL;
    int index = 0;
    return node_require(map, key, &node, err) && node_choice(node, key, choices, &index, err) &&
           node_text(node, out, err);
}

bool kind_require_template(struct arena *arena, const struct parameter *parameters,
                           const struct node *map, const char *key, struct template *out,
                           struct error *err)
{
    const struct node *node = NULL;
    return node_require(map, key, &node, err) && template_load(arena, parameters, node, out, err);
}
