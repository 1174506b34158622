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
    /* To many tools an empty filter means everything, so it earns no more than none would. */
    out->wants_content =
        site->then == THEN_ALLOW && !site->negated && !site->in_unless && declared != &link_list;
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

struct asking {
    const struct judging *judging;
    struct str_list names;
    bool has_content, lacks_source;
};

static bool ask_about(void *context, const struct value *value, struct error *err)
{
    struct asking *asking = context;
    const struct judging *judging = asking->judging;
    struct sources_search *search = judging->sources;
    struct sought sought;
    struct sighting sighting;
    if (asking->lacks_source)
        return true;
    if (!sought_from_value(search->arena ?: judging->arena, judging->scope, value, &sought, err) ||
        !sources_vouch(search, &sought, asking->names, &sighting, err))
        return false;
    asking->has_content = true;
    asking->lacks_source = sighting.source.len == 0;
    return note(search, &sighting, err);
}

bool from_holds(const struct judging *judging, const struct test *test, const struct value *value,
                bool *holds, struct error *err)
{
    struct asking asking = {judging, .names = test->operand.names};
    if (!judging->sources)
        return fail(err, ERR_INTERNAL, "where a value comes from could not be looked up");
    if (!sought_each_part(value, ask_about, &asking, err))
        return false;
    *holds = !asking.lacks_source && (asking.has_content || !test->operand.wants_content);
    return true;
}

bool links_load(const struct condition_site *site, const struct parameter *declared,
                const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    struct condition_site inside = *site;
    inside.ports = NULL;
    return condition_load(&inside, &link_list, node, &out->condition, err);
}

static bool add_link(struct arena *arena, struct value *list, struct str link, struct error *err)
{
    struct url *url = ARENA_NEW(arena, struct url, 1, err);
    struct value *item = ARENA_PUSH(arena, list->items, list->count, err);
    if (!url || !item || !link_parse(arena, link, url, err))
        return false;
    *item = (struct value){&one_link, list, true, .text = link, .url = url};
    return true;
}

bool links_of(struct arena *arena, const struct value *text, size_t most, struct value **out,
              struct error *err)
{
    struct value *list = *out = ARENA_NEW(arena, struct value, 1, err);
    if (!list)
        return false;
    *list = (struct value){.declared = &link_list, .parent = text, .present = true};
    for (struct str rest = text->text, link; list->count < most && link_next(&rest, &link);) {
        const struct str longest = link_at_longest(text->text, link);
        if (!add_link(arena, list, link, err) ||
            (longest.len > link.len && !add_link(arena, list, longest, err)))
            return false;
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
