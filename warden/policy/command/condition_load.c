#include "warden/policy/command/command_condition.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

struct loader {
    struct arena *arena;
    const struct programs *programs;
    struct command_condition *condition;
    struct error *err;
};

static bool expect_some(const struct node *node, struct error *err)
{
    if (node && node->kind == NODE_LIST && node->count == 0)
        return node_fail(node, err,
                         "an empty list could never match; give a value or leave it out");
    return true;
}

/* A rule without `opaque: true` covers no builtin, whatever its words say. */
static bool check_coverable(const struct loader *l, const struct node *node,
                            const struct word_pattern *pattern)
{
    for (size_t i = 0; pattern->count > 0 && i < pattern->words[0].count; i++) {
        const struct str program = pattern->words[0].items[i];
        if (shell_is_builtin(program))
            return node_fail(node, l->err,
                             "%.*s is built into the shell, which makes a command opaque; allow it "
                             "in a rule with opaque: true",
                             STR_ARG(program));
    }
    return true;
}

static bool load_words(const struct loader *l, const struct node *node, bool allows)
{
    struct command_condition *c = l->condition;
    if (!expect_some(node, l->err))
        return false;
    ONE_OR_EACH (item, node) {
        struct word_pattern *pattern = ARENA_PUSH(l->arena, c->patterns, c->pattern_count, l->err);
        if (!pattern || !word_pattern_load(l->arena, item, pattern, l->err) ||
            !pattern_check(l->arena, l->programs, item, pattern, l->err))
            return false;
        if (allows && !c->opaque && !check_coverable(l, item, pattern))
            return false;
    }
    return true;
}

static bool load_has_word(const struct loader *l, const struct node *node)
{
    struct word_pattern pattern;
    if (!node)
        return true;
    if (!word_pattern_load(l->arena, node, &pattern, l->err))
        return false;
    if (pattern.count != 1 || pattern.open_ended)
        return node_fail(node, l->err,
                         "has_word takes one word of a pattern; write {a,b} for either");
    l->condition->has_word = pattern.words[0];
    return true;
}

enum tables_needed { FOR_SOME_PATTERN, FOR_EVERY_PATTERN };

static bool list_flags(const struct loader *l, const struct node *node, enum tables_needed needed,
                       struct str_list *out)
{
    static const struct word_pattern anything = {.open_ended = true};
    const struct command_condition *c = l->condition;
    struct names names = {0};
    bool some = false, every = true;
    for (size_t i = 0; i == 0 || i < c->pattern_count; i++) {
        bool has_table = false;
        if (!pattern_check_list_flags(l->arena, l->programs,
                                      c->pattern_count > 0 ? &c->patterns[i] : &anything, &names,
                                      &has_table, l->err))
            return false;
        some |= has_table;
        every &= has_table;
    }
    if (needed == FOR_EVERY_PATTERN ? !every : !some)
        return node_fail(node->key, l->err,
                         "%.*s needs a table for the program; list one under programs, or match "
                         "the flags as words",
                         STR_ARG(node->key->text));
    *out = names_list(names);
    return true;
}

static bool check_flag(const struct node *name, struct str_list known, struct error *err)
{
    if (!node_expect(name, NODE_SCALAR, err))
        return false;
    if (str_list_has(known, name->text))
        return true;
    if (str_starts(name->text, STR("-")) || name->text.len == 1)
        return node_fail(name, err, "unknown flag \"%.*s\": give its long name, without dashes",
                         STR_ARG(name->text));
    return node_fail_unknown(name, "flag", known, err);
}

static bool load_flag_shape(const struct loader *l, const struct node *map, struct flag_rule *rule)
{
    const struct node *source = NULL;
    return node_expect_keys(map, "matches", l->err) &&
           node_require(map, "matches", &source, l->err) &&
           node_expect(source, NODE_SCALAR, l->err) &&
           type_load_regex(l->arena, source, source->text, REGEX_WHOLE, &rule->shape, l->err);
}

static bool load_flags(const struct loader *l, const struct node *map)
{
    struct command_condition *c = l->condition;
    struct str_list known = {0};
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, l->err) || !list_flags(l, map, FOR_SOME_PATTERN, &known))
        return false;
    c->has_flags = true;
    NODE_EACH (item, map) {
        struct flag_rule *rule = ARENA_PUSH(l->arena, c->flags, c->flag_count, l->err);
        if (!rule || !check_flag(item->key, known, l->err) || !expect_some(item, l->err))
            return false;
        rule->name = item->key->text;
        if (item->kind == NODE_MAP) {
            if (!load_flag_shape(l, item, rule))
                return false;
            continue;
        }
        const bool any = item->kind == NODE_SCALAR && str_is(item->text, "any");
        if (!any && !node_texts(l->arena, item, &rule->values, l->err))
            return false;
    }
    return true;
}

static bool load_has_flag(const struct loader *l, const struct node *node)
{
    struct str_list known = {0};
    if (!node)
        return true;
    if (!expect_some(node, l->err) || !list_flags(l, node, FOR_EVERY_PATTERN, &known))
        return false;
    ONE_OR_EACH (item, node) {
        if (!check_flag(item, known, l->err))
            return false;
    }
    return node_texts(l->arena, node, &l->condition->has_flag, l->err);
}

static bool load_env(const struct loader *l, const struct node *node)
{
    if (!expect_some(node, l->err) || !node_texts(l->arena, node, &l->condition->env, l->err))
        return false;
    ONE_OR_EACH (item, node) {
        if (!str_is_name(item->text, "_", item->text.len))
            return node_fail(item, l->err, "env takes names of variables, and \"%.*s\" is none",
                             STR_ARG(item->text));
    }
    return true;
}

static bool load_contains(const struct loader *l, const struct node *node, enum then then)
{
    struct command_condition *c = l->condition;
    if (node && then == THEN_ALLOW)
        return node_fail(node->key, l->err,
                         "contains cannot stand in an allow rule, since text can be written in "
                         "many ways; use words");
    if (!expect_some(node, l->err))
        return false;
    ONE_OR_EACH (item, node) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
        const struct regex **slot = ARENA_PUSH(l->arena, c->contains, c->contains_count, l->err);
        if (!slot || !node_expect(item, NODE_SCALAR, l->err))
            return false;
        if (!type_load_regex(l->arena, item, item->text, REGEX_ANYWHERE, slot, l->err))
            return false;
    }
    return true;
}

bool command_condition_load(struct arena *arena, const struct programs *programs,
                            const struct node *map, enum then then, bool negated,
                            const struct command_condition **out, struct error *err)
{
    struct command_condition *c = ARENA_NEW(arena, struct command_condition, 1, err);
    if (!c || !node_expect(map, NODE_MAP, err))
        return false;
    if (then == THEN_ALLOW)
        c->certainty = negated ? IF_POSSIBLE : IF_CERTAIN;
    else
        c->certainty = negated ? IF_CERTAIN : ON_KNOWN;

    const struct loader l = {arena, programs, c, err};
    const struct node *opaque = node_get(map, "opaque"), *redirects = node_get(map, "redirects");
    c->has_opaque = opaque != NULL;
    if (!node_bool(opaque, &c->opaque, err) ||
        !load_words(&l, node_get(map, "words"), then == THEN_ALLOW && !negated) ||
        !load_has_word(&l, node_get(map, "has_word")) || !load_flags(&l, node_get(map, "flags")) ||
        !load_has_flag(&l, node_get(map, "has_flag")) || !load_env(&l, node_get(map, "env")) ||
        !load_contains(&l, node_get(map, "contains"), then) ||
        (redirects && !path_condition_load(arena, redirects, &c->redirects, err)))
        return false;
    *out = c;
    return true;
}
