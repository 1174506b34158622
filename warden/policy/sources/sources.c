#include "warden/policy/sources/sources.h"

#include "warden/policy/rules.h"
#include "warden/policy/sources/trusted.h"
#include "warden/policy/tool.h"

#define READING_BYTES (512 * MIB)
#define SEARCH_BYTES (256 * (int64_t)MIB)

/* A text that vouches for what it names. */
struct passage {
    struct str text, source, field;
    const struct earlier *earlier;
    const struct type *type; /* of an approved value, which names only itself; else NULL */
    const struct sought *approved;
};

struct sources_reading {
    struct passage *passages;
    size_t count;
    struct parsed {
        const struct json *parameters, *output;
    } * parsed; /* for each of the history */
};

struct reader {
    struct sources_search *search;
    struct sources_reading *reading;
    struct passage next;
};

static bool add_passage(void *context, struct str text, struct error *err)
{
    struct reader *reader = context;
    struct passage *added = ARENA_PUSH(&reader->search->scratch, reader->reading->passages,
                                       reader->reading->count, err);
    reader->next.text = text;
    if (added)
        *added = reader->next;
    return added != NULL;
}

static bool add_approved_part(void *context, const struct value *part, struct error *err)
{
    struct reader *reader = context;
    struct sources_search *search = reader->search;
    struct sought *approved = ARENA_NEW(&search->scratch, struct sought, 1, err);
    if (!approved || !sought_from_value(&search->scratch, search->scope, part, approved, err))
        return false;
    reader->next.type = part->declared->type;
    reader->next.approved = approved;
    reader->next.field = approved->name;
    return approved->kind == SOUGHT_OTHER || add_passage(reader, part->text, err);
}

/* A parameter that no longer fits its declaration is passed over. */
static bool add_approved(struct reader *reader, const struct tool *tool,
                         const struct json *parameters, struct error *err)
{
    const struct value all = {.declared = &tool->parameters, .present = true};
    JSON_EACH (given, parameters) {
        struct value_reading reading = {&reader->search->scratch, .scope = reader->search->scope};
        struct value value = {.parent = &all};
        bool fits = false;
        value.key = parameter_field(all.declared, given->key) ? NULL : given->key.ptr;
        if (!parameter_member(all.declared, given->key, &value.declared, err) ||
            (value.declared && !value_try(&reading, given, true, &value, &fits, err)) ||
            (fits && !sought_each_part(&value, add_approved_part, reader, err)))
            return false;
    }
    return true;
}

/* What a tool gave, or NULL if that is not all there. A text that holds JSON is read as JSON. */
static const struct json *value_of(struct arena *arena, const struct json *output)
{
    const struct json *value = json_get(output, "structured"), *inner = NULL;
    if (!value && !json_get(output, "cut") && !json_get(json_get(output, "kept"), "structured"))
        value = json_get(output, "stdout");
    if (!value || value->type != JSON_STRING)
        return value;
    struct error ignored;
    return json_parse(arena, value->text, JSON_MESSAGE_DEPTH, &inner, &ignored) ? inner : value;
}

static bool add_trusted(struct reader *reader, const struct tool *tool, struct parsed parsed,
                        struct error *err)
{
    struct sources_search *search = reader->search;
    const struct json *value =
        tool->trusted.count ? value_of(&search->scratch, parsed.output) : NULL;
    for (size_t i = 0; value && i < tool->trusted.count; i++) {
        /* A condition here can name only the task, and keeps no note of what it was asked. */
        struct sources_search task = {.task = search->task};
        const struct judging judging = {.scope = search->scope, .sources = &task};
        const struct trusted_field *field = &tool->trusted.items[i];
        reader->next = (struct passage){
            .source = field->source, .field = field->path, .earlier = reader->next.earlier};
        if (!trusted_walk(&judging, field, parsed.parameters, value, add_passage, reader, err))
            return false;
    }
    return true;
}

static bool parse(struct arena *arena, struct str text, const struct json **out, struct error *err)
{
    return text.len == 0 || json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

static bool read_history(struct sources_search *search, struct error *err)
{
    if (search->reading)
        return true;
    arena_release(&search->scratch);
    search->scratch = arena_with_limit(READING_BYTES);
    struct arena *arena = &search->scratch;
    struct reader reader = {search, .reading = ARENA_NEW(arena, struct sources_reading, 1, err)};
    if (!reader.reading ||
        !(reader.reading->parsed = ARENA_NEW(arena, struct parsed, search->history.count, err)))
        return false;
    for (size_t i = 0; i < search->history.count; i++) {
        const struct earlier *earlier = &search->history.items[i];
        const struct tool *tool = rules_tool(search->rules, earlier->tool_name);
        struct parsed *parsed = &reader.reading->parsed[i];
        if (!parse(arena, earlier->parameters, &parsed->parameters, err) ||
            !parse(arena, earlier->output, &parsed->output, err))
            return false;
        if (!tool || !earlier->may_vouch || !parsed->parameters)
            continue;
        reader.next = (struct passage){.source = STR("approved"), .earlier = earlier};
        if ((earlier->was_approved && !add_approved(&reader, tool, parsed->parameters, err)) ||
            (earlier->succeeded && !add_trusted(&reader, tool, *parsed, err)))
            return false;
    }
    search->reading = reader.reading;
    return true;
}

void sources_search_end(struct sources_search *search)
{
    arena_release(&search->scratch);
}

static bool search_text(struct sources_search *search, const struct sought *value, struct str text,
                        bool *found, struct error *err)
{
    int64_t budget = SEARCH_BYTES - search->spent;
    const bool ok = mention_find(value, text, &budget, found, err);
    search->spent = SEARCH_BYTES - budget;
    return ok;
}

/* Whoever approves an amount or a subject does not mean it as the number of a file, or as a payee.
 */
static bool is_same_role(const struct passage *passage, const struct sought *value)
{
    const struct sought *approved = passage->approved;
    /* The agent could give any name to a value in a harmless action. */
    const bool name_counts =
        !approved->is_named_by_agent || (approved->all_parameters == value->all_parameters &&
                                         str_equal(approved->parameter, value->parameter));
    return (name_counts && str_equal(approved->name, value->name)) ||
           (value->kind == SOUGHT_ADDRESS && passage->type == &type_email) ||
           (value->kind == SOUGHT_LINK && passage->type == &type_url) ||
           (value->kind == SOUGHT_PATH && passage->type == &type_path);
}

static bool passage_names(struct sources_search *search, const struct passage *passage,
                          const struct sought *value, bool *found, struct error *err)
{
    if (!search_text(search, value, passage->type ? STR("") : passage->text, found, err))
        return false;
    search->spent += 256; /* for parsing it, as a link or a number */
    return *found || (passage->type && !is_same_role(passage, value)) ||
           mention_is(value, passage->text, found, err);
}

bool sources_vouch(struct sources_search *search, const struct sought *value, struct str_list names,
                   struct sighting *out, struct error *err)
{
    *out = (struct sighting){.value = *value};
    bool found = false;
    const bool names_task = str_list_has(names, STR("task"));
    if (!search_text(search, value, names_task || !names.count ? search->task : STR(""), &found,
                     err))
        return false;
    out->source = found ? STR("task") : STR("");
    if (found || search->history.count == 0 || (names_task && names.count == 1))
        return true;
    if (!read_history(search, err))
        return false;
    for (size_t i = 0; !found && i < search->reading->count; i++) {
        const struct passage *passage = &search->reading->passages[i];
        search->spent++; /* even for one that is passed over */
        if ((!names.count || str_list_has(names, passage->source)) &&
            !passage_names(search, passage, value, &found, err))
            return false;
        if (found)
            *out = (struct sighting){*value, passage->source, passage->earlier, passage->field};
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static bool is_anywhere_in(const struct sought *value, const struct json *json)
{
    if (json && (mention_resembles(value, json->text) || mention_resembles(value, json->key)))
        return true;
    JSON_EACH (item, json)
        if (is_anywhere_in(value, item))
            return true;
    return false;
}

bool sources_first_seen(struct sources_search *search, const struct sought *value,
                        struct sighting *out, struct error *err)
{
    if (!sources_vouch(search, value, (struct str_list){0}, out, err))
        return false;
    for (size_t i = 0; !out->source.len && i < search->history.count; i++) {
        const struct earlier *earlier = &search->history.items[i];
        if (!earlier->is_untrusted)
            continue;
        if (is_anywhere_in(value, search->reading->parsed[i].parameters))
            break;
        if (is_anywhere_in(value, search->reading->parsed[i].output))
            *out = (struct sighting){*value, STR(MARK_UNTRUSTED), earlier, STR("")};
    }
    return true;
}
