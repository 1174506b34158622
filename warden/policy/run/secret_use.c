#include "warden/policy/run/secret_use.h"

#include "common/json.h"

bool secret_use_load(const struct node *sandbox, const struct node **out, struct error *err)
{
    *out = node_get(sandbox, "secrets");
    if (*out && !node_expect(*out, NODE_MAP, err))
        return false;
    NODE_EACH (name, *out) {
        const struct str variable = name->key->text;
        if (!secret_is_variable(variable))
            return node_fail(name->key, err,
                             "a variable's name is letters, digits and _, like API_KEY");
        if (node_get(node_get(sandbox, "env"), variable.ptr))
            return node_fail(name->key, err, "env sets %s too; remove one", variable.ptr);
        if (name->kind != NODE_SCALAR || !secret_is_name(name->text))
            return node_fail(name, err, "expected the name of a secret, as in {API_KEY: billing}");
    }
    return true;
}

void secret_use_put(struct buf *out, const struct node *secrets)
{
    if (!node_first(secrets))
        return;
    json_open(out, "secrets", '{');
    NODE_EACH (name, secrets)
        json_put_string(out, name->key->text.ptr, name->text);
    json_close(out, '}');
}

struct known {
    struct secret_list list;
    struct str_list names;
};

static bool check_name(const struct known *known, const struct node *name, bool for_job,
                       struct error *err)
{
    if (!name)
        return true;
    const struct secret *secret = secret_find(known->list, name->text);
    if (!secret)
        return node_fail_unknown(name, "secret", known->names, err);
    return !for_job || secret->hand_to_jobs ||
           node_fail(name, err,
                     "the job itself would hold the secret \"%s\"; use a door of its network "
                     "instead, or add hand_to_jobs: true to the secret",
                     secret->name.ptr);
}

/* Finds every `auth`, `database` and `secrets`, but not where keys are names that the operator
 * chose. */
// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool check_within(const struct known *known, const struct node *parent, struct error *err)
{
    NODE_EACH (node, parent) {
        const struct str key = node->key ? node->key->text : STR("");
        if (str_is_among(key, "auth database")) {
            if (!check_name(known, node_get(node, "secret"), false, err))
                return false;
        } else if (str_is(key, "secrets")) {
            NODE_EACH (name, node)
                if (!check_name(known, name, true, err))
                    return false;
        } else if (!str_is_among(key,
                                 "parameters arguments body query headers env inputs outputs") &&
                   !check_within(known, node, err)) {
            return false;
        }
    }
    return true;
}

bool secret_use_check(struct arena *arena, const struct node *root, struct secret_list list,
                      struct error *err)
{
    struct str *names = ARENA_NEW(arena, struct str, list.count, err);
    if (!names)
        return false;
    for (size_t i = 0; i < list.count; i++)
        names[i] = list.items[i].name;
    const struct known known = {list, {names, list.count}};
    static const char *const sections[] = {"tools", "servers", "agents"};
    for (size_t i = 0; i < ARRAY_LEN(sections); i++)
        NODE_EACH (entry, node_get(root, sections[i]))
            if (!check_within(&known, entry, err))
                return false;
    return true;
}
