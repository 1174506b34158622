/* Reads the tables that a rule file names. A later file adds to what earlier ones said. */
#include "warden/policy/command/table.h"

#include "common/io.h"
#include "warden/policy/files/form.h"
#include "warden/policy/names.h"
#include "warden/policy/set/source.h"

#define FLAG_KEYS "use switches values optional_values harmless positional flag_files"
#define LEVEL_KEYS                                                                             \
    FLAG_KEYS " defaults flags_first flags_after_dashes flags_in_values operands subcommands " \
              "files"

enum { MAX_NAME = 64 };

struct loader {
    struct arena *arena;
    struct table *table;
    struct error *err;
};

static bool expect_name(const struct node *node, const char *what, struct error *err)
{
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    if (!str_is_name(node->text, "_-.+", MAX_NAME) || str_starts(node->text, STR("-")))
        return node_fail(node, err, "\"%.*s\" cannot be the name of %s", STR_ARG(node->text), what);
    return true;
}

static bool expect_optional(const struct node *node, enum node_kind kind, struct error *err)
{
    return !node || node_expect(node, kind, err);
}

/* Adds a list of names to those that an earlier file gave. */
static bool add_texts(struct loader *l, const struct node *node, struct str_list *list)
{
    struct str_list more = {0};
    if (!node_texts(l->arena, node, &more, l->err))
        return false;
    struct str *items = ARENA_NEW(l->arena, struct str, list->count + more.count, l->err);
    if (!items)
        return false;
    for (size_t i = 0; i < list->count + more.count; i++)
        items[i] = i < list->count ? list->items[i] : more.items[i - list->count];
    *list = (struct str_list){items, list->count + more.count};
    return true;
}

static bool add_flag(struct loader *l, const struct node *node, struct level *level,
                     struct flag flag)
{
    for (const struct flag *old = level->flags; old; old = old->next) {
        if (!str_equal(old->spelling, flag.spelling))
            continue;
        if (str_equal(old->name, flag.name) && old->takes == flag.takes)
            return true;
        return node_fail(node, l->err, "%.*s is already in the table, with another meaning",
                         STR_ARG(flag.spelling));
    }
    struct flag *copy = ARENA_NEW(l->arena, struct flag, 1, l->err);
    if (!copy)
        return false;
    *copy = flag;
    copy->next = level->flags;
    level->flags = copy;
    return true;
}

static bool is_spelling(struct str text)
{
    if (str_starts(text, STR("--")))
        return str_is_name(str_skip(text, 2), "_-.", MAX_NAME);
    return str_is(text, FLAG_NUMBER) ||
           (str_starts(text, STR("-")) && str_is_name(str_skip(text, 1), "#:.", 1));
}

/* "namespace -n": the name, which is a spelling too, and any others. */
static bool load_flag(struct loader *l, const struct node *node, struct level *level,
                      enum flag_takes takes)
{
    struct flag flag = {.takes = takes};
    struct str rest = {0};
    if (!node_expect(node, NODE_SCALAR, l->err))
        return false;
    str_cut(node->text, ' ', &flag.name, &rest);
    if (!arena_printf(l->arena, &flag.spelling, l->err, "%s%.*s", flag.name.len == 1 ? "-" : "--",
                      STR_ARG(flag.name)))
        return false;
    for (;;) {
        if (!is_spelling(flag.spelling) || str_starts(flag.name, STR("-")))
            return node_fail(node, l->err,
                             "\"%.*s\" is no flag: give the name without dashes and then any other "
                             "spellings, as in \"namespace -n\"",
                             STR_ARG(node->text));
        if (!add_flag(l, node, level, flag))
            return false;
        if (rest.len == 0)
            return true;
        str_cut(str_trim(rest), ' ', &flag.spelling, &rest);
    }
}

static bool use_set(struct loader *l, const struct node *node, struct level *level)
{
    if (!node_expect(node, NODE_SCALAR, l->err))
        return false;
    const struct level *set = table_subcommand(&l->table->sets, node->text);
    if (!set)
        return node_fail(node, l->err, "unknown set \"%.*s\": define it under sets, before its use",
                         STR_ARG(node->text));
    for (const struct flag *flag = set->flags; flag; flag = flag->next) {
        if (!add_flag(l, node, level, *flag))
            return false;
    }
    return true;
}

enum trait { HARMLESS, EARLY, POSITIONAL };

static bool mark_flag(struct loader *l, const struct node *node, struct level *level,
                      enum trait trait)
{
    if (!node_expect(node, NODE_SCALAR, l->err))
        return false;
    bool found = false;
    for (struct flag *flag = level->flags; flag; flag = flag->next) {
        if (!str_equal(flag->name, node->text))
            continue;
        flag->harmless |= trait == HARMLESS;
        flag->early |= trait == EARLY;
        flag->positional |= trait == POSITIONAL;
        found = true;
    }
    return found || node_fail(node, l->err,
                              "unknown flag \"%.*s\": list it here under switches or values too",
                              STR_ARG(node->text));
}

static bool mark_flags(struct loader *l, const struct node *list, struct level *level,
                       enum trait trait)
{
    NODE_EACH (item, list)
        if (!mark_flag(l, item, level, trait))
            return false;
    return true;
}

static bool load_flags(struct loader *l, const struct node *map, struct level *level)
{
    static const char *const keys[] = {[TAKES_NOTHING] = "switches",
                                       [TAKES_VALUE] = "values",
                                       [TAKES_ATTACHED] = "optional_values"};
    const struct node *use = node_get(map, "use"), *harmless = node_get(map, "harmless");
    const struct node *positional = node_get(map, "positional");
    if (!expect_optional(use, NODE_LIST, l->err) || !expect_optional(harmless, NODE_LIST, l->err) ||
        !expect_optional(positional, NODE_LIST, l->err))
        return false;
    NODE_EACH (item, use) {
        if (!use_set(l, item, level))
            return false;
    }
    for (size_t takes = 0; takes < ARRAY_LEN(keys); takes++) {
        const struct node *list = node_get(map, keys[takes]);
        if (!expect_optional(list, NODE_LIST, l->err))
            return false;
        NODE_EACH (item, list) {
            if (!load_flag(l, item, level, (enum flag_takes)takes))
                return false;
        }
    }
    return mark_flags(l, harmless, level, HARMLESS) &&
           mark_flags(l, positional, level, POSITIONAL) &&
           form_load_all(l->arena, map, level, l->err);
}

static bool load_defaults(struct loader *l, const struct node *map, struct level *level)
{
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, l->err))
        return false;
    level->own_defaults = true;
    level->defaults = NULL;
    NODE_EACH (item, map) {
        const struct flag *flag = table_flag_named(level, item->key->text);
        if (!flag || flag->takes == TAKES_NOTHING || flag->name.len == 1)
            return node_fail(item->key, l->err,
                             "a default needs a long flag that takes a value, and \"%.*s\" is none",
                             STR_ARG(item->key->text));
        struct flag_default *entry = ARENA_NEW(l->arena, struct flag_default, 1, l->err);
        if (!entry || !node_text(item, &entry->value, l->err))
            return false;
        entry->name = flag->name;
        entry->next = level->defaults;
        level->defaults = entry;
    }
    return true;
}

static struct level *child_named(struct loader *l, struct level *parent, const struct node *name)
{
    if (!expect_name(name, "a subcommand or a set", l->err))
        return NULL;
    struct level **slot = &parent->children;
    while (*slot && !str_equal((*slot)->name, name->text) &&
           !str_list_has((*slot)->aliases, name->text))
        slot = &(*slot)->next;
    if (!*slot && (*slot = ARENA_NEW(l->arena, struct level, 1, l->err)))
        **slot = (struct level){.name = name->text, .parent = parent};
    return *slot;
}

/* "container ls": a subcommand that stands earlier in the table. */
static bool load_same_as(struct loader *l, const struct node *map, struct level *level)
{
    const struct node *node = node_get(map, "same_as");
    if (!node_expect_keys(map, "same_as", l->err) || !node_expect(node, NODE_SCALAR, l->err))
        return false;
    const struct level *target = &l->table->top;
    struct str word = {0}, rest = node->text;
    for (bool more = true; more && target;) {
        more = str_cut(rest, ' ', &word, &rest);
        target = table_subcommand(target, word);
    }
    if (!target || target == level)
        return node_fail(node, l->err, "unknown subcommand \"%.*s\": define it before this one",
                         STR_ARG(node->text));
    if (level->defined && level->same_as != target)
        return node_fail(node, l->err, "%.*s is already in the table, with another meaning",
                         STR_ARG(level->name));
    level->same_as = target;
    return true;
}

static bool expect_own_meaning(struct loader *l, const struct node *name, const struct level *level)
{
    return !level->same_as ||
           node_fail(name, l->err, "%.*s is only another name; add to %.*s %.*s in its place",
                     STR_ARG(level->name), STR_ARG(level->same_as->parent->name),
                     STR_ARG(level->same_as->name));
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool load_level(struct loader *l, const struct node *map, struct level *level)
{
    const struct node *subcommands = node_get(map, "subcommands");
    int operands = (int)level->operands;
    if (!load_flags(l, map, level) || !load_defaults(l, node_get(map, "defaults"), level) ||
        !node_choice(node_get(map, "operands"), "kind of operands",
                     "words resources resources-then-pairs resources-then-taints "
                     "resources-then-word pod pods nodes",
                     &operands, l->err) ||
        !node_bool(node_get(map, "flags_first"), &level->flags_first, l->err) ||
        !node_bool(node_get(map, "flags_after_dashes"), &level->flags_after_dashes, l->err) ||
        !node_bool(node_get(map, "flags_in_values"), &level->flags_in_values, l->err) ||
        !expect_optional(subcommands, NODE_MAP, l->err))
        return false;
    level->operands = (enum operands)operands;

    NODE_EACH (item, subcommands) {
        struct level *child = child_named(l, level, item->key);
        if (!child || !node_expect_keys(item, LEVEL_KEYS " aliases same_as", l->err))
            return false;
        if (node_get(item, "same_as")) {
            if (!load_same_as(l, item, child))
                return false;
        } else if (!expect_own_meaning(l, item->key, child) ||
                   !add_texts(l, node_get(item, "aliases"), &child->aliases) ||
                   !load_level(l, item, child)) {
            return false;
        }
        child->defined = true;
    }
    return true;
}

static bool load_sets(struct loader *l, const struct node *map)
{
    if (!expect_optional(map, NODE_MAP, l->err))
        return false;
    NODE_EACH (item, map) {
        struct level *set = child_named(l, &l->table->sets, item->key);
        if (!set || !node_expect_keys(item, FLAG_KEYS, l->err) || !load_flags(l, item, set))
            return false;
    }
    return true;
}

static bool load_resources(struct loader *l, const struct node *map)
{
    if (!expect_optional(map, NODE_MAP, l->err))
        return false;
    NODE_EACH (item, map) {
        if (!expect_name(item->key, "a resource", l->err) ||
            !node_expect_keys(item, "api aliases", l->err))
            return false;
        struct resource **slot = &l->table->resources;
        while (*slot && !str_equal((*slot)->name, item->key->text))
            slot = &(*slot)->next;
        if (!*slot && !(*slot = ARENA_NEW(l->arena, struct resource, 1, l->err)))
            return false;
        (*slot)->name = item->key->text;
        if (!add_texts(l, node_get(item, "api"), &(*slot)->apis) ||
            !add_texts(l, node_get(item, "aliases"), &(*slot)->aliases))
            return false;
    }
    return true;
}

static bool load_table(struct arena *arena, struct programs *programs, const struct node *map,
                       struct error *err)
{
    const struct node *name = NULL;
    if (!node_expect_keys(map, LEVEL_KEYS " program syntax early leading sets resources", err) ||
        !node_require(map, "program", &name, err) || !expect_name(name, "a program", err))
        return false;

    struct table **slot = &programs->tables;
    while (*slot && !str_equal((*slot)->top.name, name->text))
        slot = &(*slot)->next;
    if (!*slot && !(*slot = ARENA_NEW(arena, struct table, 1, err)))
        return false;
    struct loader l = {arena, *slot, err};
    l.table->top.name = name->text;

    int syntax = (int)l.table->syntax;
    if (!node_choice(node_get(map, "syntax"), "syntax", "getopt pflag", &syntax, err))
        return false;
    l.table->syntax = (enum table_syntax)syntax;

    const struct node *leading = node_get(map, "leading");
    if (!load_sets(&l, node_get(map, "sets")))
        return false;
    if (leading &&
        (!node_expect_keys(leading, FLAG_KEYS, err) || !load_flags(&l, leading, &l.table->leading)))
        return false;
    return load_level(&l, map, &l.table->top) &&
           expect_optional(node_get(map, "early"), NODE_LIST, err) &&
           mark_flags(&l, node_get(map, "early"), &l.table->top, EARLY) &&
           load_resources(&l, node_get(map, "resources"));
}

/* A file has one table, or several under `tables`. */
static bool load_tables(struct arena *arena, struct programs *programs, const struct node *map,
                        struct error *err)
{
    const struct node *list = map->kind == NODE_MAP ? node_get(map, "tables") : NULL;
    if (!list)
        return load_table(arena, programs, map, err);
    if (!node_expect_keys(map, "tables", err) || !node_expect(list, NODE_LIST, err))
        return false;
    NODE_EACH (item, list)
        if (!load_table(arena, programs, item, err))
            return false;
    return true;
}

static bool read_table(struct sources *sources, const struct node *item, const struct node **out,
                       struct error *err)
{
    if (!source_is_path(item->text))
        return source_read_built_in(sources, SOURCE_TABLES, "built-in program table", item, out,
                                    err);
    struct str path = {0};
    return io_beside(sources->arena, item->file, item->text, &path, err) &&
           (source_read_file(sources, path.ptr, out, err) || node_blame(item, err));
}

bool programs_add(struct sources *sources, const struct node *list, const struct programs **known,
                  struct error *err)
{
    if (!list)
        return true;
    struct programs *programs = ARENA_NEW(sources->arena, struct programs, 1, err);
    struct names loaded = {0};
    if (!programs || !node_expect(list, NODE_LIST, err))
        return false;
    /* Built-in tables come first, so that a file can add to one wherever it is listed. */
    for (int files = 0; files <= 1; files++) {
        NODE_EACH (item, list) {
            const struct node *map = NULL;
            if (!node_expect(item, NODE_SCALAR, err))
                return false;
            if (source_is_path(item->text) != files)
                continue;
            if (!read_table(sources, item, &map, err))
                return false;
            if (!str_list_has(names_list(loaded), str_from(map->file)) &&
                !(names_add(sources->arena, &loaded, str_from(map->file), err) &&
                  load_tables(sources->arena, programs, map, err)))
                return false;
        }
    }
    struct table **last = &programs->tables;
    while (*last)
        last = &(*last)->next;
    *last = (*known)->tables;
    *known = programs;
    return true;
}

bool programs_load(struct sources *sources, const struct node *list, const struct programs **out,
                   struct error *err)
{
    *out = programs_none();
    return programs_add(sources, list, out, err);
}

const struct programs *programs_none(void)
{
    static const struct programs none;
    return &none;
}
