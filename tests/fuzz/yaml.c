/* A tree that is read is written so that it reads back the same, and any text stays one scalar. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "warden/authoring/yaml_write.h"

// NOLINTNEXTLINE(misc-no-recursion): node_parse() caps the depth
static bool is_same(const struct node *a, const struct node *b)
{
    if (a->kind != b->kind || a->count != b->count || !str_equal(a->text, b->text))
        return false;
    for (a = a->first, b = b->first; a; a = a->next, b = b->next)
        if (!is_same(a, b) || (a->key && !is_same(a->key, b->key)))
            return false;
    return true;
}

static void write_as_text(struct arena *arena, struct str input)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    const struct node *list = NULL;
    yaml_add_texts(&out, (struct str_list){&input, 1});
    REQUIRE(fuzz_is_visible(fuzz_text(&out)) && !str_has(fuzz_text(&out), '\n'));
    REQUIRE(node_parse(arena, "out", fuzz_text(&out), &list, &err) == !str_has(input, '\0'));
    REQUIRE(!list || (list->count == 1 && list->first->kind == NODE_SCALAR &&
                      str_equal(list->first->text, input) == text_is_utf8(input)));
}

FUZZ_TARGET(yaml)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    const struct node *tree = NULL, *again = NULL;
    int64_t number = 0;
    write_as_text(arena, input);
    if (!FUZZ_ACCEPTS(node_parse(arena, "in", input, &tree, &err)))
        return;
    REQUIRE(!FUZZ_ACCEPTS(node_size(tree, &number, &err)) || number > 0);
    REQUIRE(!FUZZ_ACCEPTS(node_duration(tree, &number, &err)) || number > 0);
    if (tree->kind == NODE_SCALAR)
        return;
    yaml_add_node(&out, tree);
    /* YAML limits the length of a key in flow style. */
    if (node_parse(arena, "out", fuzz_text(&out), &again, &err))
        REQUIRE(is_same(tree, again));
    else
        REQUIRE(out.len > 1024);
}
