#include "warden/history/hull_parts.h"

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

static enum bound_form form_of(const struct parameter *declared, struct samples seen, bool guarded)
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
static bool add_bounds(struct arena *arena, struct hull *hull, const struct parameter *declared,
                       struct samples seen, struct str_list guarded, bool is_guarded,
                       struct error *err)
{
    const size_t index = hull->count;
    struct bound *bound = ARENA_PUSH(arena, hull->bounds, hull->count, err);
    if (!bound)
        return false;
    *bound = (struct bound){declared, form_of(declared, seen, is_guarded), .samples = seen};
    if (bound->form >= BOUND_VALUES &&
        !(bound->entries = ARENA_NEW(arena, struct bound_entry, HULL_ENTRIES_MAX, err)))
        return false;

    const size_t inner_count = declared->items ? 1 : declared->field_names.count;
    for (size_t i = 0; i < inner_count; i++) {
        const struct parameter *inner = declared->items ? declared->items : &declared->fields[i];
        struct samples found = {0};
        if (!gather(arena, seen, inner, &found, err) ||
            !add_bounds(arena, hull, inner, found, (struct str_list){0},
                        is_guarded || str_list_has(guarded, inner->name), err))
            return false;
    }
    hull->bounds[index].size = hull->count - index;
    return true;
}

bool hull_new(struct arena *arena, const struct parameter *declared, struct samples samples,
              struct str_list guarded, struct hull **out, struct error *err)
{
    struct hull *hull = *out = ARENA_NEW(arena, struct hull, 1, err);
    if (!hull || !add_bounds(arena, hull, declared, samples, guarded, false, err))
        return false;
    hull->is_empty = true;
    hull->saved = ARENA_NEW(arena, struct bound, hull->count, err);
    return hull->saved != NULL;
}

size_t hull_axis_count(const struct hull *hull)
{
    size_t count = 0;
    for (size_t i = 0; i < hull->count; i++)
        count += hull->bounds[i].entries != NULL;
    return count > 0 ? count : 1;
}

void hull_clear(struct hull *hull, size_t axis)
{
    hull->is_empty = true;
    for (size_t i = 0, lists = 0; i < hull->count; i++) {
        struct bound *bound = &hull->bounds[i];
        bound->is_axis = bound->entries && lists++ == axis;
        bound->seen = SEEN_NEVER;
        bound->least = bound->most = NULL;
        bound->entry_count = 0;
    }
}

/* What lies directly in the root stands for itself, so that nothing is ever "under /". */
static struct str folder_of(struct str path)
{
    const char *slash = memrchr(path.ptr, '/', path.len);
    return slash && slash > path.ptr ? str_slice(path, 0, (size_t)(slash - path.ptr)) : path;
}

static void split_at_session(struct bound_entry *entry, struct str session)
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

static struct bound_entry entry_of(const struct bound *bound, const struct value *value,
                                   struct str session)
{
    struct bound_entry entry = {.value = value, .text = value->text};
    if (bound->form == BOUND_DOMAINS)
        entry.text = email_domain(value->text);
    if (bound->form == BOUND_SITE)
        entry.text = folder_of(value->url->path.exact);
    if (bound->form == BOUND_FOLDERS) {
        entry.text = folder_of(value->text);
        split_at_session(&entry, session);
    }
    return entry;
}

static bool is_same_site(const struct url *a, const struct url *b)
{
    return str_equal(a->scheme, b->scheme) && str_equal(a->host, b->host) && a->port == b->port;
}

static bool entry_holds(const struct bound *bound, const struct bound_entry *entry,
                        const struct value *value, struct str session)
{
    if (bound->form == BOUND_VALUES)
        return value_equal(entry->value, value);
    if (bound->form == BOUND_DOMAINS)
        return str_equal(entry->text, email_domain(value->text));
    if (bound->form == BOUND_SITE)
        return is_same_site(entry->value->url, value->url) &&
               path_is_under(value->url->path.exact, entry->text);
    if (!entry->has_session)
        return path_is_under(value->text, entry->text);
    const struct str after = str_skip(value->text, entry->text.len);
    return session.len > 0 && str_starts(value->text, entry->text) &&
           path_is_under(after, session) &&
           path_is_under(str_skip(after, session.len), entry->rest);
}

static bool is_listed(const struct bound *bound, const struct value *value, struct str session)
{
    for (size_t i = 0; i < bound->entry_count; i++)
        if (entry_holds(bound, &bound->entries[i], value, session))
            return true;
    return false;
}

static bool is_literal(struct str text)
{
    return text.len <= VALUE_MAX_BYTES && !str_has(text, '\0') &&
           str_find(text, STR("${")) == text.len;
}

static bool can_be_written(const struct bound *bound, const struct bound_entry *entry)
{
    const struct value *value = entry->value;
    if (value->declared->type == &type_command) {
        JSON_EACH (word, value->command_json)
            if (!is_literal(word->text))
                return false;
        if (command_is_opaque(value->command))
            return false;
    }
    if (bound->form == BOUND_FOLDERS && str_is(entry->text, "/"))
        return false;
    if (bound->form == BOUND_SITE && bound->entry_count > 0 &&
        !is_same_site(bound->entries[0].value->url, value->url))
        return false;
    return is_literal(entry->text) && is_literal(entry->rest);
}

static bool recurs(const struct bound *bound, const struct bound_entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < bound->samples.count && count < 2; i++)
        count += entry_holds(bound, entry, bound->samples.items[i].value,
                             bound->samples.items[i].session);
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

static bool fit_entries(const struct walk *walk, struct bound *bound, const struct value *value)
{
    if (is_listed(bound, value, walk->session))
        return true;
    if (walk->widens < (bound->is_axis ? WIDEN_AXIS : WIDEN_ALL) ||
        bound->entry_count == HULL_ENTRIES_MAX)
        return false;
    const struct bound_entry entry = entry_of(bound, value, walk->session);
    if (!can_be_written(bound, &entry) || !recurs(bound, &entry))
        return false;
    bound->entries[bound->entry_count++] = entry;
    return true;
}

static bool fit_range(const struct walk *walk, struct bound *bound, const struct value *value)
{
    const bool below = !bound->least || compare(value, bound->least) < 0;
    const bool above = !bound->most || compare(value, bound->most) > 0;
    if (walk->widens == WIDEN_NOTHING)
        return !below && !above;
    /* `every` is false for an empty list, so that one cannot share a condition with others. */
    if (bound->form == BOUND_LIST && bound->least &&
        (bound->least->count == 0) != (value->count == 0))
        return false;
    bound->least = below ? value : bound->least;
    bound->most = above ? value : bound->most;
    return true;
}

/* Whether the bound holds the value, once it is widened as far as the walk may. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool fit(const struct walk *walk, struct bound *bound, const struct value *value)
{
    if (bound->form == BOUND_OPEN)
        return true;
    if (bound->seen == SEEN_NEVER && walk->widens != WIDEN_NOTHING)
        bound->seen = value->present ? SEEN_PRESENT : SEEN_ABSENT;
    if (bound->seen != (value->present ? SEEN_PRESENT : SEEN_ABSENT))
        return false;
    if (!value->present)
        return true;
    if (bound->entries)
        return fit_entries(walk, bound, value);
    if (bound->form != BOUND_OBJECT && !fit_range(walk, bound, value))
        return false;

    struct bound *inner = bound + 1;
    for (size_t i = 0; bound->form != BOUND_RANGE && i < value->count; i++) {
        if (!fit(walk, inner, &value->items[i]))
            return false;
        inner += bound->form == BOUND_OBJECT ? inner->size : 0;
    }
    return true;
}

bool hull_holds(const struct hull *hull, const struct sample *sample)
{
    return fit(&(struct walk){WIDEN_NOTHING, sample->session}, hull->bounds, sample->value);
}

void hull_take(struct hull *hull, const struct sample *sample, struct samples barred)
{
    if (hull_holds(hull, sample))
        return;
    const size_t bytes = hull->count * sizeof *hull->bounds;
    memcpy(hull->saved, hull->bounds, bytes);
    const struct walk walk = {hull->is_empty ? WIDEN_ALL : WIDEN_AXIS, sample->session};
    bool taken = fit(&walk, hull->bounds, sample->value);
    for (size_t i = 0; taken && i < barred.count; i++)
        taken = !hull_holds(hull, &barred.items[i]);
    if (taken)
        hull->is_empty = false;
    else
        memcpy(hull->bounds, hull->saved, bytes);
}
