#include "warden/policy/yaml_member.h"

const struct node *member_among(const struct node *map, const char *keys)
{
    NODE_EACH (node, map)
        if (node->key && str_is_among(node->key->text, keys))
            return node;
    return NULL;
}

bool member_refuse(const struct node *map, const char *keys, const char *why, struct error *err)
{
    const struct node *node = member_among(map, keys);
    return !node || node_fail(node->key, err, "\"%.*s\" %s", STR_ARG(node->key->text), why);
}

void member_clear(struct member_copy *parent)
{
    parent->node.first = parent->last = NULL;
    parent->node.count = 0;
}

struct member_copy *member_append(struct arena *arena, struct member_copy *parent,
                                  const struct node *member, struct error *err)
{
    struct member_copy *copy = ARENA_NEW(arena, struct member_copy, 1, err);
    if (!copy)
        return NULL;
    copy->node = *member;
    copy->node.next = NULL;
    *(parent->last ? &parent->last->next : &parent->node.first) = &copy->node;
    parent->last = &copy->node;
    parent->node.count++;
    return copy;
}
