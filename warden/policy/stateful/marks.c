#include "warden/policy/stateful/marks.h"

#include "warden/policy/yaml_member.h"

enum { NAME_MAX_BYTES = 64 };

bool marks_load(struct arena *arena, const struct node *node, struct str_list *out,
                struct error *err)
{
    struct str_list names = {0};
    if (!node_texts(arena, node, &names, err))
        return false;
    if (node && names.count == 0)
        return node_fail(node, err, "the list is empty; name a mark, or remove it");
    ONE_OR_EACH (item, node)
        if (!str_is_name(item->text, "_-", NAME_MAX_BYTES))
            return node_fail(item, err, "a mark's name is 1 to %d of A-Za-z0-9_-", NAME_MAX_BYTES);
    return marks_add(arena, out, names, err);
}

bool marks_add(struct arena *arena, struct str_list *marks, struct str_list more, struct error *err)
{
    if (more.count == 0)
        return true;
    struct str *items = ARENA_NEW(arena, struct str, marks->count + more.count, err);
    if (!items)
        return false;
    size_t count = 0;
    for (; count < marks->count; count++)
        items[count] = marks->items[count];
    for (size_t i = 0; i < more.count; i++) {
        if (str_list_has((struct str_list){items, count}, more.items[i]))
            continue;
        size_t at = count++;
        for (; at > 0 && str_compare(items[at - 1], more.items[i]) > 0; at--)
            items[at] = items[at - 1];
        if (!arena_copy(arena, more.items[i], &items[at], err))
            return false;
    }
    *marks = (struct str_list){items, count};
    return true;
}

bool marks_load_life(const struct node *map, struct mark_life *out, struct error *err)
{
    const struct node *span = NULL;
    out->name = map->key->text;
    return node_expect_keys(map, "for", err) && node_require(map, "for", &span, err) &&
           node_duration(span, &out->span_ms, err);
}

static size_t count_shared(struct str_list a, struct str_list b)
{
    size_t count = 0;
    for (size_t i = 0; i < a.count; i++)
        count += str_list_has(b, a.items[i]);
    return count;
}

bool marks_load_test(struct arena *arena, const struct node *node, struct mark_test *out,
                     struct error *err)
{
    if (!node)
        return true;
    if (node->kind == NODE_LIST && node->count > 1)
        return node_fail(node, err, "say which is meant: {all: [...]} or {any: [...]}");
    if (node->kind != NODE_MAP)
        return marks_load(arena, node, &out->all, err);
    if (!node_expect_keys(node, "all any none", err) ||
        !marks_load(arena, node_get(node, "all"), &out->all, err) ||
        !marks_load(arena, node_get(node, "any"), &out->any, err) ||
        !marks_load(arena, node_get(node, "none"), &out->none, err))
        return false;
    if (marks_test_is_empty(out))
        return node_fail(node, err, "it is empty; give all, any or none, or remove it");
    return count_shared(out->none, out->all) + count_shared(out->none, out->any) == 0 ||
           node_fail(node_get(node, "none"), err,
                     "a mark cannot be both there and not there; name it once");
}

bool marks_test_is_empty(const struct mark_test *test)
{
    return test->all.count + test->any.count + test->none.count == 0;
}

bool marks_pass(const struct mark_test *test, struct str_list marks)
{
    return count_shared(test->all, marks) == test->all.count &&
           (test->any.count == 0 || count_shared(test->any, marks) > 0) &&
           count_shared(test->none, marks) == 0;
}

static void explain_list(struct buf *out, const char *verb, struct str_list names,
                         const char *joint)
{
    for (size_t i = 0; i < names.count; i++) {
        if (i == 0)
            buf_printf(out, " The agent %s marked ", verb);
        buf_printf(out, "%.*s%s", STR_ARG(names.items[i]), i + 1 < names.count ? joint : ".");
    }
}

void marks_explain(struct buf *out, const struct mark_test *test)
{
    explain_list(out, "is", test->all, " and ");
    explain_list(out, "is", test->any, " or ");
    explain_list(out, "is not", test->none, " or ");
}
