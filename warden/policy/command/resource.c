/* The operands of kubectl and its like: types and names of resources. */
#include "warden/policy/command/part.h"

#include <ctype.h>

struct splitter {
    struct arena *arena;
    const struct table *table;
    struct words before, after; /* what every target starts and ends with */
    struct str implied;         /* the type that need not be written, if there is one */
    struct targets *out;
    struct error *err;
};

/* As Go folds it, to which two letters beyond ASCII are capitals of ones within. */
static bool lower_case(struct arena *arena, struct str text, struct str *out, struct error *err)
{
    char *lower = arena_alloc(arena, text.len, 1, err);
    if (!lower)
        return false;
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (str_starts(str_skip(text, i), STR("\u212a"))) {
            lower[len++] = 'k';
            i += 2;
        } else if (str_starts(str_skip(text, i), STR("\u0130"))) {
            lower[len++] = 'i';
            i += 1;
        } else {
            lower[len++] = (char)tolower((unsigned char)text.ptr[i]);
        }
    }
    *out = (struct str){lower, len};
    return true;
}

enum fit { FIT_NONE, FIT_LOOSE, FIT_EXACT };

/* `suffix` is "apps" or "v1.apps". kubectl also takes the start of a group for the group, and a
 * cluster may serve other versions, so such a suffix may name this resource or another. */
static enum fit fit_api(struct str api, struct str suffix)
{
    struct str group = {0}, version = {0}, given_version = {0}, given_group = {0};
    if (!str_cut(api, '/', &group, &version)) {
        version = group;
        group = STR("");
    }
    const bool both = str_cut(suffix, '.', &given_version, &given_group);
    if (str_equal(suffix, group) ||
        (str_equal(given_version, version) && str_equal(given_group, group)))
        return FIT_EXACT;
    return str_starts(group, suffix) || (both && str_starts(group, given_group)) ? FIT_LOOSE
                                                                                 : FIT_NONE;
}

static enum fit find_resource(const struct table *table, struct str lower, struct str *name)
{
    struct str type = {0}, suffix = {0};
    const bool qualified = str_cut(lower, '.', &type, &suffix);
    enum fit best = FIT_NONE;
    for (const struct resource *resource = table->resources; resource; resource = resource->next) {
        if (!str_equal(resource->name, type) && !str_list_has(resource->aliases, type))
            continue;
        for (size_t i = 0; i == 0 || i < resource->apis.count; i++) {
            enum fit fit = qualified ? FIT_NONE : FIT_EXACT;
            if (qualified && i < resource->apis.count)
                fit = fit_api(resource->apis.items[i], suffix);
            if (fit > best) {
                best = fit;
                *name = resource->name;
            }
        }
    }
    return best;
}

bool resource_name(struct arena *arena, const struct table *table, struct str spelling,
                   struct str *out, struct error *err)
{
    struct str name = {0};
    if (!lower_case(arena, spelling, out, err))
        return false;
    if (find_resource(table, *out, &name) == FIT_EXACT)
        *out = name;
    return true;
}

/* `type` and `name` may be NULL. */
static bool add_target(struct splitter *s, const struct word *type, const struct word *name)
{
    if (s->out->count == MAX_PARTS)
        return part_fail_too_many(s->err);
    struct words *target = ARENA_PUSH(s->arena, s->out->items, s->out->count, s->err);
    if (!target)
        return false;
    target->items = ARENA_NEW(s->arena, struct word, s->before.count + 2 + s->after.count, s->err);
    if (!target->items)
        return false;
    for (size_t i = 0; i < s->before.count; i++)
        target->items[target->count++] = s->before.items[i];
    if (type)
        target->items[target->count++] = *type;
    if (name)
        target->items[target->count++] = *name;
    for (size_t i = 0; i < s->after.count; i++)
        target->items[target->count++] = s->after.items[i];
    return true;
}

static bool add_typed(struct splitter *s, struct word type, const struct word *name)
{
    if (type.kind == WORD_UNKNOWN)
        return add_target(s, &type, name);

    struct word own = {0};
    if (!lower_case(s->arena, type.text, &type.text, s->err))
        return false;
    const enum fit fit = find_resource(s->table, type.text, &own.text);
    if (fit == FIT_EXACT && str_equal(own.text, s->implied))
        own.kind = WORD_IMPLIED;
    return (fit == FIT_NONE || add_target(s, &own, name)) &&
           (fit == FIT_EXACT || add_target(s, &type, name));
}

/* Splits off what stands before the separator. Each half is unknown only if it has to be. */
static bool cut_word(struct word word, char separator, struct word *before, struct word *after)
{
    *before = *after = word;
    if (!str_cut(word.text, separator, &before->text, &after->text))
        return false;
    const size_t gone = before->text.len + 1;
    if (gone <= word.head)
        before->kind = WORD_LITERAL;
    if (gone > word.tail)
        after->kind = WORD_LITERAL;
    after->head = word.head > gone ? word.head - gone : 0;
    after->tail = word.tail > gone ? word.tail - gone : 0;
    return true;
}

/* "pod,svc" with a name or without, or "pod/a". */
static bool add_listed(struct splitter *s, struct word list, const struct word *name)
{
    for (bool more = true; more;) {
        struct word item = {0}, type = {0}, own_name = {0};
        more = cut_word(list, ',', &item, &list);
        const bool named = cut_word(item, '/', &type, &own_name);
        if (!add_typed(s, type, named ? &own_name : name))
            return false;
    }
    return true;
}

/* "pod", "pod a b", or "pod/a svc/b". */
static bool add_resources(struct splitter *s, struct words operands)
{
    const struct word *types = NULL;
    bool named = true;
    for (size_t i = 0; i < operands.count; i++) {
        const struct word *word = &operands.items[i];
        bool ok = true;
        if (str_has(word->text, '/')) {
            ok = add_listed(s, *word, NULL);
        } else if (types) {
            ok = add_listed(s, *types, word);
            named = true;
        }
        if (!ok)
            return false;
        /* An unknown word may have been a flag or nothing, and then the type is yet to come. */
        if (!str_has(word->text, '/') && (!types || types->kind == WORD_UNKNOWN)) {
            types = word;
            named = false;
        }
    }
    if (operands.count == 0)
        return add_target(s, NULL, NULL);
    return named || add_listed(s, *types, NULL);
}

/* Each is "name" or "type/name". */
static bool add_named(struct splitter *s, struct words operands, struct str implied)
{
    s->implied = implied;
    for (size_t i = 0; i < operands.count; i++) {
        const struct word *word = &operands.items[i];
        if (str_has(word->text, '/') ? !add_listed(s, *word, NULL)
                                     : !add_typed(s, (struct word){.text = implied}, word))
            return false;
    }
    return operands.count > 0 || add_target(s, NULL, NULL);
}

static bool is_pair(struct str text)
{
    return str_has(text, '=') || str_ends(text, STR("-"));
}

/* Moves the operands that name resources to *named, and the others to s->after. */
static bool sort_operands(struct splitter *s, enum operands kind, struct words operands,
                          struct words *named)
{
    for (size_t i = 0; i < operands.count; i++) {
        const struct word word = operands.items[i];
        bool other = false;
        switch (kind) {
        case OPERANDS_POD:
            other = named->count > 0;
            break;
        case OPERANDS_PODS:
            other = word.kind == WORD_SEPARATOR || s->after.count > 0;
            break;
        case OPERANDS_RESOURCES_THEN_PAIRS:
            other = is_pair(word.text);
            break;
        case OPERANDS_RESOURCES_THEN_TAINTS:
            other = is_pair(word.text) || str_has(word.text, ':');
            break;
        case OPERANDS_RESOURCES_THEN_WORD:
            other = i + 1 == operands.count && (i > 0 || word.kind == WORD_LITERAL);
            break;
        default:
            break;
        }
        if (word.kind == WORD_SEPARATOR && !(other && table_names_pods(kind)))
            continue;
        if (!words_add(s->arena, other ? &s->after : named, word, s->err))
            return false;
    }
    return true;
}

bool resource_split(struct arena *arena, const struct table *table, const struct reading *reading,
                    struct targets *out, struct error *err)
{
    *out = (struct targets){0};
    struct splitter s = {
        .arena = arena, .table = table, .before = reading->part.words, .out = out, .err = err};
    struct words operands = reading->operands, named = {0};
    enum operands kind = reading->level->operands;

    if (reading->vague && table->resources && operands.count > 0) {
        s.before = (struct words){0};
        for (size_t i = 0; i <= reading->part.words.count; i++) {
            const struct word word =
                i < reading->part.words.count ? reading->part.words.items[i] : operands.items[0];
            if (!words_add(arena, &s.before, word, err))
                return false;
        }
        operands = (struct words){operands.items + 1, operands.count - 1};
        kind = OPERANDS_RESOURCES;
    }
    if (kind == OPERANDS_WORDS) {
        s.after = operands;
        return add_target(&s, NULL, NULL);
    }
    if (!sort_operands(&s, kind, operands, &named))
        return false;
    if (table_names_pods(kind) || kind == OPERANDS_NODES)
        return add_named(&s, named, table_names_pods(kind) ? STR("pod") : STR("node"));
    return add_resources(&s, named);
}
