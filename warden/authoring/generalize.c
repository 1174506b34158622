#include "warden/authoring/generalize.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/syntax/email.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRIES_MAX = 64 };

enum constraint_form {
    CONSTRAINT_OPEN,
    CONSTRAINT_RANGE,
    CONSTRAINT_LIST,
    CONSTRAINT_OBJECT,
    /* These have entries. */
    CONSTRAINT_VALUES,
    CONSTRAINT_FOLDERS,
    CONSTRAINT_SITE,
    CONSTRAINT_DOMAINS,
};

struct constraint_entry {
    const struct value *value;
    struct str text;
    bool has_session; /* `text`, ${session} and `rest` make up the folder */
    struct str rest;
};

/* What is asked of one parameter, field or item. Those inside it follow it in the generalization's
 * array. */
struct constraint {
    const struct parameter *declared;
    enum constraint_form form;
    struct samples samples; /* all the values that it had */
    size_t size;            /* itself and those inside it */
    bool is_axis;
    enum { SEEN_NEVER, SEEN_ABSENT, SEEN_PRESENT } seen;
    const struct value *least, *most; /* numbers by size, lists by length */
    struct constraint_entry *entries;
    size_t entry_count;
};

struct generalization {
    struct constraint *constraints, *saved;
    size_t count;
    bool is_empty;
};

#define CONSTRAINT_EACH_INNER(inner, outer)                                        \
    for (__typeof__(outer) inner = (outer) + 1; (inner) < (outer) + (outer)->size; \
         (inner) += (inner)->size)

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
        is_prose |= value_inner(item->value)->declared->type == &type_string &&
                    (item->value->text.len > WORD_MAX_BYTES || str_has(item->value->text, ' '));
    }
    return (is_prose || seen.count >= VARIED_FROM) && once * 5 >= seen.count * 4;
}

static enum constraint_form form_of(const struct parameter *declared, struct samples seen,
                                    bool guarded)
{
    const struct type *type = declared->type;
    for (size_t i = 0; declared->alternatives.count > 0 && !guarded && i < seen.count; i++)
        if (value_has_items(value_inner(seen.items[i].value)))
            return CONSTRAINT_OPEN;
    if (declared->first.count > 0)
        return guarded ? CONSTRAINT_VALUES : CONSTRAINT_OPEN;
    if (type == &type_object || type == &type_list)
        return type == &type_list ? CONSTRAINT_LIST : CONSTRAINT_OBJECT;
    if (type == &type_integer || type == &type_number)
        return declared->choice_count > 0 ? CONSTRAINT_VALUES : CONSTRAINT_RANGE;
    if (declared->choice_count > 0 || !hardly_recur(seen))
        return CONSTRAINT_VALUES;
    if ((type == &type_string || declared->alternatives.count > 0) && !guarded)
        return CONSTRAINT_OPEN;
    return type == &type_path    ? CONSTRAINT_FOLDERS
           : type == &type_url   ? CONSTRAINT_SITE
           : type == &type_email ? CONSTRAINT_DOMAINS
                                 : CONSTRAINT_VALUES;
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
static bool add_constraints(struct arena *arena, struct generalization *general,
                            const struct parameter *declared, struct samples seen,
                            struct str_list guarded, bool is_guarded, struct error *err)
{
    const size_t index = general->count;
    struct constraint *c = ARENA_PUSH(arena, general->constraints, general->count, err);
    if (!c)
        return false;
    *c = (struct constraint){declared, form_of(declared, seen, is_guarded), .samples = seen};
    if (c->form >= CONSTRAINT_VALUES &&
        !(c->entries = ARENA_NEW(arena, struct constraint_entry, ENTRIES_MAX, err)))
        return false;

    const size_t inner_count = c->form == CONSTRAINT_LIST ? 1 : declared->field_names.count;
    for (size_t i = 0; i < inner_count; i++) {
        const struct parameter *inner = declared->items ? declared->items : &declared->fields[i];
        struct samples found = {0};
        if (!gather(arena, seen, inner, &found, err) ||
            !add_constraints(arena, general, inner, found, (struct str_list){0},
                             is_guarded || str_list_has(guarded, inner->name), err))
            return false;
    }
    general->constraints[index].size = general->count - index;
    return true;
}

bool generalization_new(struct arena *arena, const struct parameter *declared,
                        struct samples samples, struct str_list guarded,
                        struct generalization **out, struct error *err)
{
    struct generalization *general = *out = ARENA_NEW(arena, struct generalization, 1, err);
    if (!general || !add_constraints(arena, general, declared, samples, guarded, false, err))
        return false;
    general->is_empty = true;
    general->saved = ARENA_NEW(arena, struct constraint, general->count, err);
    return general->saved != NULL;
}

size_t generalization_axis_count(const struct generalization *general)
{
    size_t count = 0;
    for (size_t i = 0; i < general->count; i++)
        count += general->constraints[i].entries != NULL;
    return count > 0 ? count : 1;
}

void generalization_clear(struct generalization *general, size_t axis)
{
    general->is_empty = true;
    for (size_t i = 0, lists = 0; i < general->count; i++) {
        struct constraint *c = &general->constraints[i];
        c->is_axis = c->entries && lists++ == axis;
        c->seen = SEEN_NEVER;
        c->least = c->most = NULL;
        c->entry_count = 0;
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

static struct constraint_entry entry_of(const struct constraint *c, const struct value *value,
                                        struct str session)
{
    struct constraint_entry entry = {.value = value, .text = value->text};
    if (c->form == CONSTRAINT_DOMAINS)
        entry.text = email_domain(value->text);
    if (c->form == CONSTRAINT_SITE)
        entry.text = folder_of(value->url->path.exact);
    if (c->form == CONSTRAINT_FOLDERS) {
        entry.text = folder_of(value->text);
        split_at_session(&entry, session);
    }
    return entry;
}

static bool is_same_site(const struct url *a, const struct url *b)
{
    return str_equal(a->scheme, b->scheme) && str_equal(a->host, b->host) && a->port == b->port;
}

static bool entry_holds(const struct constraint *c, const struct constraint_entry *entry,
                        const struct value *value, struct str session)
{
    if (c->form == CONSTRAINT_VALUES)
        return value_equal(entry->value, value);
    if (c->form == CONSTRAINT_DOMAINS)
        return str_equal(entry->text, email_domain(value->text));
    if (c->form == CONSTRAINT_SITE)
        return is_same_site(entry->value->url, value->url) &&
               path_is_under(value->url->path.exact, entry->text);
    if (!entry->has_session)
        return path_is_under(value->text, entry->text);
    const struct str after = str_skip(value->text, entry->text.len);
    return session.len > 0 && str_starts(value->text, entry->text) &&
           path_is_under(after, session) &&
           path_is_under(str_skip(after, session.len), entry->rest);
}

static bool is_listed(const struct constraint *c, const struct value *value, struct str session)
{
    for (size_t i = 0; i < c->entry_count; i++)
        if (entry_holds(c, &c->entries[i], value, session))
            return true;
    return false;
}

static bool is_literal(struct str text)
{
    return text.len <= VALUE_MAX_BYTES && !str_has(text, '\0') &&
           str_find(text, STR("${")) == text.len;
}

static bool can_be_written(const struct constraint *c, const struct constraint_entry *entry)
{
    const struct value *value = entry->value;
    if (value_has_items(value_inner(value)))
        return false;
    if (value->declared->type == &type_command) {
        JSON_EACH (word, value->command_json)
            if (!is_literal(word->text))
                return false;
        if (command_is_opaque(value->command))
            return false;
    }
    if (c->form == CONSTRAINT_FOLDERS && str_is(entry->text, "/"))
        return false;
    if (c->form == CONSTRAINT_SITE && c->entry_count > 0 &&
        !is_same_site(c->entries[0].value->url, value->url))
        return false;
    return is_literal(entry->text) && is_literal(entry->rest);
}

static bool recurs(const struct constraint *c, const struct constraint_entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < c->samples.count && count < 2; i++)
        count += entry_holds(c, entry, c->samples.items[i].value, c->samples.items[i].session);
    return count == 2;
}

static int compare(const struct value *a, const struct value *b)
{
    if (a->declared->items)
        return (a->count > b->count) - (a->count < b->count);
    return decimal_compare(&a->number, &b->number);
}

/* How far a walk may widen the constraints that it passes. */
struct walk {
    enum { WIDEN_NOTHING, WIDEN_AXIS, WIDEN_ALL } widens;
    struct str session;
};

static bool fit_entries(const struct walk *walk, struct constraint *c, const struct value *value)
{
    if (is_listed(c, value, walk->session))
        return true;
    if (walk->widens < (c->is_axis ? WIDEN_AXIS : WIDEN_ALL) || c->entry_count == ENTRIES_MAX)
        return false;
    const struct constraint_entry entry = entry_of(c, value, walk->session);
    if (!can_be_written(c, &entry) || !recurs(c, &entry))
        return false;
    c->entries[c->entry_count++] = entry;
    return true;
}

static bool fit_range(const struct walk *walk, struct constraint *c, const struct value *value)
{
    const bool below = !c->least || compare(value, c->least) < 0;
    const bool above = !c->most || compare(value, c->most) > 0;
    if (walk->widens == WIDEN_NOTHING)
        return !below && !above;
    /* `every` is false for an empty list, so that one cannot share a condition with others. */
    if (c->form == CONSTRAINT_LIST && c->least && (c->least->count == 0) != (value->count == 0))
        return false;
    c->least = below ? value : c->least;
    c->most = above ? value : c->most;
    return true;
}

/* Whether the constraint holds the value, once it is widened as far as the walk may. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool fit(const struct walk *walk, struct constraint *c, const struct value *value)
{
    if (c->form == CONSTRAINT_OPEN)
        return true;
    if (c->seen == SEEN_NEVER && walk->widens != WIDEN_NOTHING)
        c->seen = value->present ? SEEN_PRESENT : SEEN_ABSENT;
    if (c->seen != (value->present ? SEEN_PRESENT : SEEN_ABSENT))
        return false;
    if (!value->present)
        return true;
    if (c->entries)
        return fit_entries(walk, c, value);
    if (c->form != CONSTRAINT_OBJECT && !fit_range(walk, c, value))
        return false;

    struct constraint *inner = c + 1;
    for (size_t i = 0; c->form != CONSTRAINT_RANGE && i < value->count && !value->items[i].key;
         i++) {
        if (!fit(walk, inner, &value->items[i]))
            return false;
        inner += c->form == CONSTRAINT_OBJECT ? inner->size : 0;
    }
    return true;
}

bool generalization_holds(const struct generalization *general, const struct sample *sample)
{
    return fit(&(struct walk){WIDEN_NOTHING, sample->session}, general->constraints, sample->value);
}

void generalization_take(struct generalization *general, const struct sample *sample,
                         struct samples barred)
{
    if (generalization_holds(general, sample))
        return;
    const size_t bytes = general->count * sizeof *general->constraints;
    memcpy(general->saved, general->constraints, bytes);
    const struct walk walk = {general->is_empty ? WIDEN_ALL : WIDEN_AXIS, sample->session};
    bool taken = fit(&walk, general->constraints, sample->value);
    for (size_t i = 0; taken && i < barred.count; i++)
        taken = !generalization_holds(general, &barred.items[i]);
    if (taken)
        general->is_empty = false;
    else
        memcpy(general->constraints, general->saved, bytes);
}

enum { WRAP_INDENT = 10 };

static bool has_open_part(const struct constraint *c)
{
    for (size_t i = 0; i < c->size; i++)
        if (c[i].form == CONSTRAINT_OPEN || parameter_is_open(c[i].declared))
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool says_something(const struct constraint *c)
{
    if (c->form != CONSTRAINT_OBJECT || c->seen != SEEN_PRESENT)
        return c->seen != SEEN_NEVER;
    CONSTRAINT_EACH_INNER (inner, c)
        if (says_something(inner))
            return true;
    return parameter_may_be_absent(c->declared);
}

bool generalization_names(struct arena *arena, const struct generalization *general,
                          enum generalization_parameters which, struct str_list *out,
                          struct error *err)
{
    const struct constraint *root = general->constraints;
    struct str *names = ARENA_NEW(arena, struct str, general->count, err);
    if (!names)
        return false;
    *out = (struct str_list){names, 0};
    CONSTRAINT_EACH_INNER (c, root)
        if (which == GENERALIZATION_BOUND ? says_something(c)
                                          : c->seen != SEEN_ABSENT && has_open_part(c))
            names[out->count++] = c->declared->name;
    return true;
}

static void add_words(struct buf *out, const struct json *words)
{
    buf_add_byte(out, '[');
    JSON_EACH (word, words) {
        yaml_separate(out);
        yaml_add_text(out, word->text);
    }
    buf_add_byte(out, ']');
}

static void add_entry(struct buf *out, const struct constraint_entry *entry)
{
    const struct value *value = value_inner(entry->value);
    if (entry->has_session) {
        CLEANUP(buf_release) struct buf folder = buf_with_limit(MIB);
        buf_printf(&folder, "%.*s${session}%.*s", STR_ARG(entry->text), STR_ARG(entry->rest));
        yaml_add_text(out, (struct str){folder.ptr, folder.len});
    } else if (value->declared->type->put == type_put_bare) {
        buf_add(out, value->text);
    } else if (value->declared->type == &type_command && value->command_json->type == JSON_ARRAY) {
        add_words(out, value->command_json);
    } else {
        yaml_add_text(out, entry->text);
    }
}

static void add_entries(struct buf *out, const struct constraint *c)
{
    static const char *const keys[] = {[CONSTRAINT_VALUES] = "is",
                                       [CONSTRAINT_FOLDERS] = "under",
                                       [CONSTRAINT_SITE] = "path_under",
                                       [CONSTRAINT_DOMAINS] = "domain"};
    if (c->form == CONSTRAINT_SITE) {
        const struct url *url = c->entries[0].value->url;
        buf_add_text(out, "scheme: ");
        yaml_add_text(out, url->scheme);
        buf_add_text(out, ", host: ");
        yaml_add_text(out, url->host);
        if (url->port > 0)
            buf_printf(out, ", port: %" PRId64, url->port);
        yaml_separate(out);
    }
    buf_printf(out, "%s: [", keys[c->form]);
    for (size_t i = 0; i < c->entry_count; i++) {
        yaml_separate_wrapping(out, WRAP_INDENT);
        add_entry(out, &c->entries[i]);
    }
    buf_add_byte(out, ']');
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static void add_condition(struct buf *out, const struct constraint *c)
{
    buf_add_byte(out, '{');
    const size_t start = out->len;
    if (c->seen == SEEN_ABSENT)
        buf_add_text(out, "present: false");
    else if (c->entries)
        add_entries(out, c);
    else if (c->form == CONSTRAINT_RANGE)
        buf_printf(out, "min: %.*s, max: %.*s", STR_ARG(c->least->text), STR_ARG(c->most->text));
    else if (c->form == CONSTRAINT_LIST)
        buf_printf(out, "count: {min: %zu, max: %zu}", c->least->count, c->most->count);

    CONSTRAINT_EACH_INNER (inner, c) {
        if (!says_something(inner))
            continue;
        yaml_separate_wrapping(out, WRAP_INDENT);
        yaml_add_text(out, c->form == CONSTRAINT_LIST ? STR("every") : inner->declared->name);
        buf_add_text(out, ": ");
        add_condition(out, inner);
    }
    buf_add_text(out, out->len == start ? "present: true}" : "}");
}

static const struct constraint *find_constraint(const struct generalization *general,
                                                struct str name)
{
    const struct constraint *root = general->constraints, *found = NULL;
    CONSTRAINT_EACH_INNER (c, root)
        if (str_equal(c->declared->name, name))
            found = c;
    REQUIRE(found);
    return found;
}

void generalization_write(struct buf *out, const struct generalization *general, struct str name)
{
    add_condition(out, find_constraint(general, name));
}
