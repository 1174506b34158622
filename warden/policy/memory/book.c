#include "warden/policy/memory/book.h"

#include "warden/policy/member.h"
#include "warden/policy/memory/guard.h"
#include "warden/policy/memory/post_tool.h"

bool book_open(struct arena *arena, const struct rules *rules, const struct node *root,
               struct memory_book *out, struct error *err)
{
    *out = (struct memory_book){.arena = arena, .rules = rules};
    const struct node *map = node_get(root, "marks");
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        struct mark_life *life = ARENA_PUSH(arena, out->lives, out->life_count, err);
        if (!life || !marks_load_life(node, life, err))
            return false;
    }
    return true;
}

static bool load_marks(struct memory_book *book, const struct node *map, struct str_list *out,
                       struct error *err)
{
    return marks_load(book->arena, node_get(map, "marks"), out, err) &&
           marks_add(book->arena, &book->marks, *out, err);
}

bool book_add_tool(struct memory_book *book, const struct node *map, struct tool *tool,
                   struct error *err)
{
    tool->book = book;
    book->is_used |= tool->post || node_get(map, "marks");
    return load_marks(book, map, &tool->marks, err);
}

void book_add_agent(struct memory_book *book, const struct node *map)
{
    book->is_used |= member_among(map, GUARD_KEYS) != NULL;
}

static bool load_order(struct memory_book *book, const struct node *map, const struct tool *tool,
                       const struct rule *rule, const struct order **out, struct error *err)
{
    if (!order_load(book->arena, book->rules, map, tool, rule, out, err))
        return false;
    if (!*out)
        return true;
    struct order *noted = ARENA_PUSH(book->arena, book->orders, book->order_count, err);
    if (noted)
        *noted = **out;
    return noted != NULL;
}

/* A rule that gives no reason of its own tells the agent what it could not know. */
static bool explain(struct arena *arena, const struct rule_memory *memory, struct rule *rule,
                    struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(64 * KIB);
    buf_add(&text, rule->reason);
    marks_explain(&text, &memory->marked);
    if (memory->order)
        order_explain(&text, memory->order);
    if (memory->limit)
        limit_explain(&text, memory->limit);
    if (!arena_copy_buf(arena, &text, &rule->reason, err))
        return false;
    rule->need.reason = rule->reason;
    return true;
}

bool book_add_rule(struct memory_book *book, const struct node *map, const struct tool *tool,
                   struct rule *rule, struct error *err)
{
    if (!member_among(map, RULE_MEMORY_KEYS))
        return true;
    book->is_used = true;
    struct rule_memory *memory = ARENA_NEW(book->arena, struct rule_memory, 1, err);
    rule->memory = memory;
    /* A watched rule sets no mark. */
    return memory &&
           (rule->is_watched ? marks_load(book->arena, node_get(map, "marks"), &memory->marks, err)
                             : load_marks(book, map, &memory->marks, err)) &&
           marks_load_test(book->arena, node_get(map, "marked"), &memory->marked, err) &&
           load_order(book, map, tool, rule, &memory->order, err) &&
           limit_load(book->arena, node_get(map, "over"), &tool->parameters, rule->then,
                      &memory->limit, err) &&
           (node_get(map, "reason") || rule->then == THEN_ALLOW ||
            explain(book->arena, memory, rule, err));
}

static bool check_is_set(const struct memory_book *book, const struct node *name, struct error *err)
{
    if (name->kind != NODE_SCALAR || str_list_has(book->marks, name->text))
        return true;
    const struct str near = str_closest(name->text, book->marks);
    if (near.len)
        return node_fail(name, err, "nothing sets the mark \"%.*s\"; did you mean \"%.*s\"?",
                         STR_ARG(name->text), STR_ARG(near));
    return node_fail(name, err,
                     "nothing sets the mark \"%.*s\"; give a tool or a rule marks: [%.*s]",
                     STR_ARG(name->text), STR_ARG(name->text));
}

/* A `marked` is a name, or a list or map of names and lists. */
static bool check_test(const struct memory_book *book, const struct node *test, struct error *err)
{
    if (test && !check_is_set(book, test, err))
        return false;
    NODE_EACH (part, test) {
        if (!check_is_set(book, part, err))
            return false;
        NODE_EACH (name, part)
            if (!check_is_set(book, name, err))
                return false;
    }
    return true;
}

bool book_close(const struct memory_book *book, const struct node *root, struct error *err)
{
    NODE_EACH (life, node_get(root, "marks"))
        if (!check_is_set(book, life->key, err))
            return false;
    NODE_EACH (rule, node_get(root, "rules"))
        if (!check_test(book, node_get(rule, "marked"), err))
            return false;
    for (size_t i = 0; i < rules_tool_count(book->rules); i++)
        if (!post_tool_check(book->rules, rules_tool_at(book->rules, i)->post, err))
            return false;
    return true;
}

static int64_t mark_end(const struct memory_book *book, const struct memory_mark *mark)
{
    for (size_t i = 0; i < book->life_count; i++)
        if (str_equal(book->lives[i].name, mark->name))
            return mark->at + book->lives[i].span_ms;
    return INT64_MAX;
}

bool book_live_marks(const struct memory_book *book, const struct memory_facts *facts,
                     int64_t now_ms, struct arena *arena, struct str_list *out, struct error *err)
{
    *out = (struct str_list){0};
    for (size_t i = 0; i < facts->mark_count; i++)
        if (now_ms < mark_end(book, &facts->marks[i]) &&
            !marks_add(arena, out, (struct str_list){&facts->marks[i].name, 1}, err))
            return false;
    return true;
}
