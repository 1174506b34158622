#include "warden/authoring/generalize_internal.h"

#include "warden/policy/syntax/email.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

#include <stdlib.h>
#include <string.h>

enum {
    VALUE_MAX_BYTES = 500, /* more is not worth a reviewer's time */
    WORD_MAX_BYTES = 64,
    VARIED_FROM = 10, /* fewer short values than this do not show that they never recur */
};

static int by_text(const void *a, const void *b)
{
    return str_compare(((const struct sample *)a)->value->text,
                       ((const struct sample *)b)->value->text);
}

/* The share of values that were seen just once estimates the chance that the next one is new. */
static bool hardly_recur(struct samples seen)
{
    if (seen.count < 2)
        return false;
    qsort(seen.items, seen.count, sizeof *seen.items, by_text);
    size_t once = 0;
    bool is_prose = false;
    for (size_t i = 0; i < seen.count; i++) {
        const struct sample *item = &seen.items[i];
        once += (i == 0 || by_text(item - 1, item) != 0) &&
                (i + 1 == seen.count || by_text(item + 1, item) != 0);
        is_prose |= item->value->declared->type == &type_string &&
                    (item->value->text.len > WORD_MAX_BYTES || str_has(item->value->text, ' '));
    }
    return (is_prose || seen.count >= VARIED_FROM) && once * 5 >= seen.count * 4;
}

static enum constraint_form form_of(const struct parameter *declared, struct samples seen,
                                    bool guarded)
{
    const struct type *type = declared->type;
    if (type == &type_object || type == &type_list)
        return type == &type_list ? BOUND_LIST : BOUND_OBJECT;
    if (type == &type_integer || type == &type_number)
        return declared->choice_count > 0 ? BOUND_VALUES : BOUND_RANGE;
    if (declared->choice_count > 0 || !hardly_recur(seen))
        return BOUND_VALUES;
    if (type == &type_string && !guarded)
        return BOUND_OPEN;
    return type == &type_path    ? BOUND_FOLDERS
           : type == &type_url   ? BOUND_SITE
           : type == &type_email ? BOUND_DOMAINS
                                 : BOUND_VALUES;
}

/* The values of one field of the objects, or all the items of the lists. */
static bool gather(struct arena *arena, struct samples outer, const struct parameter *declared,
                   struct samples *out, struct error *err)
{
    for (size_t i = 0; i < outer.count; i++) {
        for (size_t k = 0; k < outer.items[i].value->count; k++) {
            const struct value *value = &outer.items[i].value->items[k];
            if (value->declared != declared || !value->present)
                continue;
            struct sample *added = ARENA_PUSH(arena, out->items, out->count, err);
            if (!added)
                return false;
            *added = (struct sample){value, outer.items[i].session};
        }
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool add_bounds(struct arena *arena, struct generalization *generalization,
                       const struct parameter *declared, struct samples seen,
                       struct str_list guarded, bool is_guarded, struct error *err)
{
    const size_t index = generalization->count;
    struct constraint *constraint =
        ARENA_PUSH(arena, generalization->constraints, generalization->count, err);
    if (!constraint)
        return false;
    *constraint =
        (struct constraint){declared, form_of(declared, seen, is_guarded), .samples = seen};
    if (constraint->form >= BOUND_VALUES &&
        !(constraint->entries =
              ARENA_NEW(arena, struct constraint_entry, GENERALIZATION_ENTRIES_MAX, err)))
        return false;

    const size_t inner_count = declared->items ? 1 : declared->field_names.count;
    for (size_t i = 0; i < inner_count; i++) {
        const struct parameter *inner = declared->items ? declared->items : &declared->fields[i];
        struct samples found = {0};
        if (!gather(arena, seen, inner, &found, err) ||
            !add_bounds(arena, generalization, inner, found, (struct str_list){0},
                        is_guarded || str_list_has(guarded, inner->name), err))
            return false;
    }
    generalization->constraints[index].size = generalization->count - index;
    return true;
}

bool generalization_new(struct arena *arena, const struct parameter *declared,
                        struct samples samples, struct str_list guarded,
                        struct generalization **out, struct error *err)
{
    struct generalization *generalization = *out = ARENA_NEW(arena, struct generalization, 1, err);
    if (!generalization ||
        !add_bounds(arena, generalization, declared, samples, guarded, false, err))
        return false;
    generalization->is_empty = true;
    generalization->saved = ARENA_NEW(arena, struct constraint, generalization->count, err);
    return generalization->saved != NULL;
}

size_t generalization_axis_count(const struct generalization *generalization)
{
    size_t count = 0;
    for (size_t i = 0; i < generalization->count; i++)
        count += generalization->constraints[i].entries != NULL;
    return count > 0 ? count : 1;
}

void generalization_clear(struct generalization *generalization, size_t axis)
{
    generalization->is_empty = true;
    for (size_t i = 0, lists = 0; i < generalization->count; i++) {
        struct constraint *constraint = &generalization->constraints[i];
        constraint->is_axis = constraint->entries && lists++ == axis;
        constraint->seen = SEEN_NEVER;
        constraint->least = constraint->most = NULL;
        constraint->entry_count = 0;
    }
}

/* What lies directly in the root stands for itself, so that nothing is ever "under /". */
static struct str folder_of(struct str path)
{
    const char *slash = memrchr(path.ptr, '/', path.len);
    return slash && slash > path.ptr ? str_slice(path, 0, (size_t)(slash - path.ptr)) : path;
}

static void split_at_session(struct constraint_entry *entry, struct str session)
{
    const struct str folder = entry->text;
    for (struct str segment, rest = folder; session.len > 0 && rest.len > 0;) {
        str_cut(rest, '/', &segment, &rest);
        if (str_equal(segment, session)) {
            entry->text = str_slice(folder, 0, (size_t)(segment.ptr - folder.ptr));
            entry->rest = str_skip(folder, entry->text.len + session.len);
            entry->has_session = true;
            return;
        }
    }
}

static struct constraint_entry entry_of(const struct constraint *constraint,
                                        const struct value *value, struct str session)
{
    struct constraint_entry entry = {.value = value, .text = value->text};
    if (constraint->form == BOUND_DOMAINS)
        entry.text = email_domain(value->text);
    if (constraint->form == BOUND_SITE)
        entry.text = folder_of(value->url->path.exact);
    if (constraint->form == BOUND_FOLDERS) {
        entry.text = folder_of(value->text);
        split_at_session(&entry, session);
    }
    return entry;
}

static bool is_same_site(const struct url *a, const struct url *b)
{
    return str_equal(a->scheme, b->scheme) && str_equal(a->host, b->host) && a->port == b->port;
}

static bool entry_holds(const struct constraint *constraint, const struct constraint_entry *entry,
                        const struct value *value, struct str session)
{
    if (constraint->form == BOUND_VALUES)
        return value_equal(entry->value, value);
    if (constraint->form == BOUND_DOMAINS)
        return str_equal(entry->text, email_domain(value->text));
    if (constraint->form == BOUND_SITE)
        return is_same_site(entry->value->url, value->url) &&
               path_is_under(value->url->path.exact, entry->text);
    if (!entry->has_session)
        return path_is_under(value->text, entry->text);
    const struct str after = str_skip(value->text, entry->text.len);
    return session.len > 0 && str_starts(value->text, entry->text) &&
           path_is_under(after, session) &&
           path_is_under(str_skip(after, session.len), entry->rest);
}

static bool is_listed(const struct constraint *constraint, const struct value *value,
                      struct str session)
{
    for (size_t i = 0; i < constraint->entry_count; i++)
        if (entry_holds(constraint, &constraint->entries[i], value, session))
            return true;
    return false;
}

static bool is_literal(struct str text)
{
    return text.len <= VALUE_MAX_BYTES && !str_has(text, '\0') &&
           str_find(text, STR("${")) == text.len;
}

static bool can_be_written(const struct constraint *constraint,
                           const struct constraint_entry *entry)
{
    const struct value *value = entry->value;
    if (value->declared->type == &type_command) {
        JSON_EACH (word, value->command_json)
            if (!is_literal(word->text))
                return false;
        if (command_is_opaque(value->command))
            return false;
    }
    if (constraint->form == BOUND_FOLDERS && str_is(entry->text, "/"))
        return false;
    if (constraint->form == BOUND_SITE && constraint->entry_count > 0 &&
        !is_same_site(constraint->entries[0].value->url, value->url))
        return false;
    return is_literal(entry->text) && is_literal(entry->rest);
}

static bool recurs(const struct constraint *constraint, const struct constraint_entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < constraint->samples.count && count < 2; i++)
        count += entry_holds(constraint, entry, constraint->samples.items[i].value,
                             constraint->samples.items[i].session);
    return count == 2;
}

static int compare(const struct value *a, const struct value *b)
{
    if (a->declared->items)
        return (a->count > b->count) - (a->count < b->count);
    return decimal_compare(&a->number, &b->number);
}

/* How far a walk may widen the bounds that it passes. */
struct walk {
    enum { WIDEN_NOTHING, WIDEN_AXIS, WIDEN_ALL } widens;
    struct str session;
};

static bool fit_entries(const struct walk *walk, struct constraint *constraint,
                        const struct value *value)
{
    if (is_listed(constraint, value, walk->session))
        return true;
    if (walk->widens < (constraint->is_axis ? WIDEN_AXIS : WIDEN_ALL) ||
        constraint->entry_count == GENERALIZATION_ENTRIES_MAX)
        return false;
    const struct constraint_entry entry = entry_of(constraint, value, walk->session);
    if (!can_be_written(constraint, &entry) || !recurs(constraint, &entry))
        return false;
    constraint->entries[constraint->entry_count++] = entry;
    return true;
}

static bool fit_range(const struct walk *walk, struct constraint *constraint,
                      const struct value *value)
{
    const bool below = !constraint->least || compare(value, constraint->least) < 0;
    const bool above = !constraint->most || compare(value, constraint->most) > 0;
    if (walk->widens == WIDEN_NOTHING)
        return !below && !above;
    /* `every` is false for an empty list, so that one cannot share a condition with others. */
    if (constraint->form == BOUND_LIST && constraint->least &&
        (constraint->least->count == 0) != (value->count == 0))
        return false;
    constraint->least = below ? value : constraint->least;
    constraint->most = above ? value : constraint->most;
    return true;
}

/* Whether the bound holds the value, once it is widened as far as the walk may. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool fit(const struct walk *walk, struct constraint *constraint, const struct value *value)
{
    if (constraint->form == BOUND_OPEN)
        return true;
    if (constraint->seen == SEEN_NEVER && walk->widens != WIDEN_NOTHING)
        constraint->seen = value->present ? SEEN_PRESENT : SEEN_ABSENT;
    if (constraint->seen != (value->present ? SEEN_PRESENT : SEEN_ABSENT))
        return false;
    if (!value->present)
        return true;
    if (constraint->entries)
        return fit_entries(walk, constraint, value);
    if (constraint->form != BOUND_OBJECT && !fit_range(walk, constraint, value))
        return false;

    struct constraint *inner = constraint + 1;
    for (size_t i = 0; constraint->form != BOUND_RANGE && i < value->count; i++) {
        if (!fit(walk, inner, &value->items[i]))
            return false;
        inner += constraint->form == BOUND_OBJECT ? inner->size : 0;
    }
    return true;
}

bool generalization_holds(const struct generalization *generalization, const struct sample *sample)
{
    return fit(&(struct walk){WIDEN_NOTHING, sample->session}, generalization->constraints,
               sample->value);
}

void generalization_take(struct generalization *generalization, const struct sample *sample,
                         struct samples barred)
{
    if (generalization_holds(generalization, sample))
        return;
    const size_t bytes = generalization->count * sizeof *generalization->constraints;
    memcpy(generalization->saved, generalization->constraints, bytes);
    const struct walk walk = {generalization->is_empty ? WIDEN_ALL : WIDEN_AXIS, sample->session};
    bool taken = fit(&walk, generalization->constraints, sample->value);
    for (size_t i = 0; taken && i < barred.count; i++)
        taken = !generalization_holds(generalization, &barred.items[i]);
    if (taken)
        generalization->is_empty = false;
    else
        memcpy(generalization->constraints, generalization->saved, bytes);
}
