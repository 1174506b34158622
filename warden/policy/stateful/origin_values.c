#include "warden/policy/stateful/origin_values.h"

#include "common/text.h"
#include "warden/policy/types/type.h"

#include <string.h>

/* A shorter text turns up anywhere by chance. */
enum { ORIGIN_VALUES_MAX = 16, ORIGIN_VALUE_MIN_BYTES = 6, ORIGIN_VALUE_MAX_BYTES = 300 };

struct search {
    struct arena *arena;
    struct str parameter;
    struct origin_value *found;
    size_t count;
};

static bool add(struct search *search, struct str text, struct error *err)
{
    text = text_prefix(str_trim(text), ORIGIN_VALUE_MAX_BYTES);
    for (size_t i = 0; i < search->count; i++)
        if (str_equal(search->found[i].text, text))
            return true;
    if (text.len < ORIGIN_VALUE_MIN_BYTES || search->count == ORIGIN_VALUES_MAX)
        return true;
    struct origin_value *added = ARENA_PUSH(search->arena, search->found, search->count, err);
    if (added)
        *added = (struct origin_value){search->parameter, text};
    return added != NULL;
}

static struct str without_last(struct str text, const char *bytes)
{
    while (text.len && strchr(bytes, text.ptr[text.len - 1]))
        text.len--;
    return text;
}

/* A text may well give a URL without its scheme or its last slash. */
static bool add_url(struct search *search, struct str url, struct error *err)
{
    return add(search, without_last(str_skip(url, str_find(url, STR("://")) + 3), "/"), err);
}

static bool add_words(struct search *search, struct str text, struct error *err)
{
    for (size_t from = 0, to = 0; from < text.len; from = ++to) {
        while (to < text.len && !strchr(" \t\r\n\"'`<>()[],;|", text.ptr[to]))
            to++;
        const struct str word = without_last(str_slice(text, from, to), ".:!?");
        struct str user, domain;
        if (str_find(word, STR("://")) < word.len) {
            if (!add_url(search, word, err))
                return false;
        } else if (str_cut(word, '@', &user, &domain) && user.len && str_has(domain, '.') &&
                   !add(search, word, err)) {
            return false;
        }
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the declaration bounds it
static bool look(struct search *search, const struct value *value, bool in_text, struct error *err)
{
    const struct type *type = value->declared->type;
    if (!value->present)
        return true;
    for (size_t i = 0; value_has_items(value) && i < value->count; i++)
        if (!look(search, &value->items[i], in_text, err))
            return false;
    if (in_text)
        return (type != &type_string && type != &type_command) ||
               add_words(search, value->text, err);
    if (type == &type_url)
        return add_url(search, value->text, err);
    return (type != &type_email && type != &type_command) || add(search, value->text, err);
}

bool origin_values_find(struct arena *arena, const struct value *parameters,
                        struct decision *decision, struct error *err)
{
    /* Whole values come first, so that a long text cannot crowd them out. */
    struct search search = {.arena = arena};
    for (int in_text = 0; in_text < 2; in_text++) {
        for (size_t i = 0; i < parameters->count; i++) {
            search.parameter = value_key(&parameters->items[i]);
            if (!look(&search, &parameters->items[i], in_text, err))
                return false;
        }
    }
    decision->origin_values = search.found;
    decision->origin_value_count = search.count;
    return true;
}
