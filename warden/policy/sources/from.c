#include "warden/policy/sources/from.h"

#include "warden/policy/sources/sources.h"
#include "warden/policy/syntax/link.h"
#include "warden/policy/types/sql.h"
#include "warden/policy/yaml_member.h"

static const struct parameter one_link = {.name = STR_INIT("links"), .type = &type_url};
static const struct parameter link_list = {
    .name = STR_INIT("links"), .type = &type_list, .items = &one_link};

static bool fail_unknown_source(const struct condition_site *site, const struct node *name,
                                struct error *err)
{
    node_fail_unknown(name, "source", site->source_names, err);
    return site->source_names.count > 1 &&
           fail(err, err->kind, "%s (a tool is a source once it has \"trusted\" fields)",
                err->text);
}

bool from_load(const struct condition_site *site, const struct parameter *declared,
               const struct node *node, union operand *out, struct error *err)
{
    const struct type *type = declared->type;
    if (!site->sources)
        return node_fail(node, err, "\"from\" can stand only in a condition on a parameter");
    if (type == &type_command || type == &type_sql || type == &type_boolean)
        return node_fail(node, err, "no text can vouch for a value of the type %s", type->name);
    if (!node_texts(site->arena, node, &out->names, err))
        return false;
    if (out->names.count == 0)
        return node_fail(node, err, "the list is empty; name a source, such as task");
    ONE_OR_EACH (name, node) {
        if (!str_list_has(site->source_names, name->text))
            return fail_unknown_source(site, name, err);
        *site->sources |= str_is(name->text, "task")       ? SOURCE_TASK
                          : str_is(name->text, "approved") ? SOURCE_APPROVED
                                                           : SOURCE_OUTPUT;
    }
    return true;
}

/* Rules often ask about the same value. If one of them is not satisfied, that is the answer kept.
 */
static bool note(struct sources_search *search, const struct sighting *sighting, struct error *err)
{
    if (!search->arena)
        return true;
    for (struct sighting *old = search->asked; old && old < search->asked + search->asked_count;
         old++) {
        if (str_equal(old->value.text, sighting->value.text) &&
            str_equal(old->value.parameter, sighting->value.parameter)) {
            *old = sighting->source.len ? *old : *sighting;
            return true;
        }
    }
    struct sighting *kept = search->asked_count < SIGHTINGS_MAX
                                ? ARENA_PUSH(search->arena, search->asked, search->asked_count, err)
                                : search->asked + SIGHTINGS_MAX - 1; /* the last one decided */
    if (kept)
        *kept = *sighting;
    return kept != NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
bool from_holds(const struct judging *judging, const struct test *test, const struct value *value,
                bool *holds, struct error *err)
{
    struct sources_search *search = judging->sources;
    if (!search)
        return fail(err, ERR_INTERNAL, "where a value comes from could not be looked up");
    if (value_has_items(value)) {
        *holds = true;
        for (size_t i = 0; *holds && i < value->count; i++) {
            const struct value *item = &value->items[i];
            /* A key that is no field is the agent's own text too. */
            const struct value key = {&parameter_string, value, true, .key = item->key,
                                      .text = str_from(item->key)};
            if ((item->key && !from_holds(judging, test, &key, holds, err)) ||
                (*holds && item->present && !from_holds(judging, test, item, holds, err)))
                return false;
        }
        return true;
    }
    struct sought sought;
    struct sighting sighting;
    if (!sought_from_value(search->arena ?: judging->arena, judging->scope, value, &sought, err) ||
        !sources_vouch(search, &sought, test->operand.names, &sighting, err))
        return false;
    *holds = sighting.source.len > 0;
    return note(search, &sighting, err);
}

bool links_load(const struct condition_site *site, const struct parameter *declared,
                const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    struct condition_site inside = *site;
    inside.ports = NULL;
    return condition_load(&inside, &link_list, node, &out->condition, err);
}

bool links_of(struct arena *arena, const struct value *text, size_t most, struct value **out,
              struct error *err)
{
    struct value *list = *out = ARENA_NEW(arena, struct value, 1, err);
    if (!list)
        return false;
    *list = (struct value){.declared = &link_list, .parent = text, .present = true};
    for (struct str rest = text->text, link; list->count < most && link_next(&rest, &link);) {
        struct url *url = ARENA_NEW(arena, struct url, 1, err);
        struct value *item = ARENA_PUSH(arena, list->items, list->count, err);
        if (!url || !item || !link_parse(arena, link, url, err))
            return false;
        *item = (struct value){&one_link, list, true, .text = link, .url = url};
    }
    return true;
}

bool links_hold(const struct judging *judging, const struct test *test, const struct value *value,
                bool *holds, struct error *err)
{
    struct value *links = NULL;
    return links_of(judging->sources && judging->sources->arena ? judging->sources->arena
                                                                : judging->arena,
                    value, SIZE_MAX, &links, err) &&
           condition_holds(judging, test->operand.condition, links, holds, err);
}
