#include "warden/policy/set/truncation.h"

static bool has_end_marker(const struct source *source)
{
    return str_ends(str_trim(source->text), STR("\n..."));
}

static const struct source *find_source(const struct sources *sources, struct str name)
{
    for (size_t i = 0; i < sources->count; i++)
        if (str_equal(sources->items[i].name, name))
            return &sources->items[i];
    return NULL;
}

/* What an entry is known by: its key, or a rule's id. Empty if by its position alone. */
static struct str name_of(const struct node *entry)
{
    const struct node *name = entry->key ? entry->key : node_get(entry, "id");
    return name ? name->text : STR("");
}

static const struct node *last_of(const struct node *parent)
{
    const struct node *last = parent->first;
    while (last && last->next)
        last = last->next;
    return last;
}

/* The entry of `other` that stands for the last one of `parent`, or NULL. */
static const struct node *counterpart_of_last(const struct node *parent, const struct node *other)
{
    const struct str name = name_of(last_of(parent));
    size_t position = 0;
    NODE_EACH (entry, other)
        if (name.len ? str_equal(name_of(entry), name) : ++position == parent->count)
            return entry;
    return NULL;
}

/* Goes down to where the file now ends. At each level, what used to come last has to be there. */
static const struct node *find_lost_end(const struct node *before, const struct node *now)
{
    while (before && before->count > 0) {
        if (!counterpart_of_last(before, now))
            return last_of(before);
        before = counterpart_of_last(now, before);
        now = last_of(now);
    }
    return NULL;
}

/* `before` is NULL for a new file. */
static bool check_file(const struct source *before, const struct source *now, bool wants_marker,
                       struct error *err)
{
    if (now->built_in || (before && str_equal(before->text, now->text)) || has_end_marker(now))
        return true;
    if (wants_marker)
        return fail(err, ERR_INVALID, "%s lacks the last line \"...\"", now->name.ptr);
    if (!str_ends(now->text, STR("\n")) &&
        (!before || str_ends(before->text, STR("\n")) || str_starts(before->text, now->text)))
        return fail(err, ERR_INVALID, "%s ends in the middle of a line", now->name.ptr);
    const struct node *lost = before ? find_lost_end(before->root, now->root) : NULL;
    return !lost || fail(err, ERR_INVALID, "%s has lost its end, which was on line %zu",
                         now->name.ptr, lost->key ? lost->key->line : lost->line);
}

bool truncation_check(const struct sources *before, const struct sources *now, struct error *err)
{
    bool wants_marker = false;
    for (size_t i = 0; i < before->count; i++) {
        const struct source *source = &before->items[i];
        if (source->built_in)
            continue;
        if (!find_source(now, source->name))
            return fail(err, ERR_INVALID, "%s is gone from the set", source->name.ptr);
        wants_marker = wants_marker || has_end_marker(source);
    }
    for (size_t i = 0; i < now->count; i++)
        if (!check_file(find_source(before, now->items[i].name), &now->items[i], wants_marker, err))
            return false;
    return true;
}
