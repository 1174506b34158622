#include "warden/authoring/declaration.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/parameter.h"

#include <sys/param.h>

#define TEXT_MAX_BYTES (8 * MIB)
enum { NOTES_MAX = 100, TOOL_INDENT = 4 };

static const struct json yes = {.type = JSON_BOOL, .truth = true};

void declaration_add_value(struct declaration_draft *draft, struct declaration *to, struct str key,
                           const struct json *value)
{
    struct json *copy = draft->failed ? NULL : ARENA_NEW(draft->arena, struct json, 1, draft->err);
    if (!copy) {
        draft->failed = true;
        return;
    }
    *copy = *value;
    copy->key = key;
    copy->next = NULL;
    *(to->last ? &to->last->next : &to->json.first) = copy;
    to->last = copy;
    to->json.count++;
    to->size += 1 + value->count;
}

void declaration_add_text(struct declaration_draft *draft, struct declaration *to, struct str key,
                          struct str text)
{
    declaration_add_value(draft, to, key, &(struct json){.type = JSON_STRING, .text = text});
}

void declaration_add(struct declaration_draft *draft, struct declaration *to, struct str key,
                     struct declaration part)
{
    const bool is_described = part.description.len > 0 && !str_has(part.description, '\0');
    if (part.json.first && (part.optional || is_described)) { /* right after its type */
        struct declaration head = DECLARATION_MAP;
        declaration_add_value(draft, &head, part.json.first->key, part.json.first);
        if (part.optional)
            declaration_add_value(draft, &head, STR("optional"), &yes);
        if (is_described)
            declaration_add_text(draft, &head, STR("description"), part.description);
        if (draft->failed)
            return;
        head.last->next = part.json.first->next;
        part.json.first = head.json.first;
        part.json.count += head.json.count - 1;
    }
    declaration_add_value(draft, to, key, &part.json);
    to->height = MAX(to->height, part.height + 1);
    to->size += part.size - MIN(part.size, part.json.count);
    to->kinds |= to->json.type == JSON_ARRAY ? part.kinds : 0;
}

void declaration_append(struct declaration_draft *draft, struct declaration *to,
                        struct declaration more)
{
    const size_t size = to->size + more.size;
    JSON_EACH (member, &more.json)
        declaration_add_value(draft, to, member->key, member);
    to->height = MAX(to->height, more.height);
    to->size = size;
}

struct declaration declaration_of(struct declaration_draft *draft, const char *type, unsigned kinds)
{
    struct declaration made = {.json.type = JSON_OBJECT, .kinds = kinds};
    declaration_add_text(draft, &made, STR("type"), str_from(type));
    return made;
}

struct declaration declaration_any(struct declaration_draft *draft)
{
    return declaration_of(draft, "any", TAKES_ALL);
}

struct declaration declaration_ref(struct declaration_draft *draft, struct str name)
{
    struct declaration ref = declaration_of(draft, "ref", TAKES_ALL);
    declaration_add_text(draft, &ref, STR("name"), name);
    return ref;
}

static bool is_null(const struct json *declared)
{
    return declared->count == 1 && str_is(json_get_string(declared, "type"), "null");
}

struct declaration declaration_union(struct declaration_draft *draft, struct declaration list,
                                     bool is_exclusive)
{
    const struct json *first = list.json.first, *sole = list.json.count == 1 ? first : NULL;
    if (list.json.count == 2 && !is_exclusive)
        sole = is_null(first->next) ? first : is_null(first) ? first->next : NULL;
    if (!sole || (list.json.count == 2 && (json_get(sole, "also") || json_get(sole, "not") ||
                                           json_get(sole, "nullable")))) {
        struct declaration either = declaration_of(draft, "union", list.kinds);
        declaration_add(draft, &either, is_exclusive ? STR("exactly_one_of") : STR("any_of"), list);
        return either;
    }
    struct declaration one = {.json.type = JSON_OBJECT,
                              .height = list.height - 1,
                              .kinds = list.kinds,
                              .description = json_get_string(sole, "description")};
    JSON_EACH (member, sole) {
        if (!str_is(member->key, "description"))
            declaration_add_value(draft, &one, member->key, member);
        if (member == sole->first && list.json.count == 2)
            declaration_add_value(draft, &one, STR("nullable"), &yes);
    }
    one.size = list.size;
    return one;
}

void declaration_note(struct declaration_draft *draft, const char *format, ...)
{
    if (draft->failed || draft->notes.count > NOTES_MAX)
        return;
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_MAX_BYTES);
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    struct str note = STR("and more, which are not listed");
    draft->failed = (draft->notes.count < NOTES_MAX &&
                     !arena_copy_buf(draft->arena, &text, &note, draft->err)) ||
                    !names_add_once(draft->arena, &draft->notes, note, draft->err);
}

unsigned declaration_kind_of(const struct json *value)
{
    static const unsigned kinds[] = {[JSON_NULL] = TAKES_NULL,
                                     [JSON_BOOL] = TAKES_BOOLEAN,
                                     [JSON_STRING] = TAKES_STRING,
                                     [JSON_ARRAY] = TAKES_LIST,
                                     [JSON_OBJECT] = TAKES_OBJECT};
    if (value->type != JSON_NUMBER)
        return kinds[value->type];
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    struct decimal number;
    struct error ignored;
    return decimal_parse(&scratch, value->text, &number, &ignored) && decimal_is_integer(&number)
               ? TAKES_INTEGER
               : TAKES_FRACTION;
}

const char *declaration_type_of(unsigned kinds, unsigned *taken)
{
    static const char *const names[] = {"object",  "list",    "string", "number",
                                        "integer", "boolean", "null"};
    const int first = __builtin_ctz(kinds);
    *taken = 1U << first == TAKES_FRACTION ? TAKES_NUMBER : 1U << first;
    return names[first];
}

static bool takes_one_line(const struct json *json, bool is_declaration)
{
    JSON_EACH (member, json)
        if (!is_declaration || (member->first && !str_is(member->key, "one_of")))
            return false;
    return true;
}

/* From after a key's colon or an item's dash, to the end of its last line. */
// NOLINTNEXTLINE(misc-no-recursion): those who build it cap the height
static void write_part(struct buf *out, const struct json *json, bool is_declaration, bool is_item,
                       int indent)
{
    if (takes_one_line(json, is_declaration) ||
        (!is_item && json->type == JSON_ARRAY && is_declaration)) {
        buf_add_byte(out, ' ');
        yaml_add_json(out, json);
        buf_add_byte(out, '\n');
        return;
    }
    buf_add_text(out, is_item ? "" : "\n");
    for (const struct json *part = json->first; part && out->state == BUF_OK; part = part->next) {
        buf_printf(out, "%*s", is_item && part == json->first ? 1 : indent, "");
        if (json->type == JSON_OBJECT)
            yaml_add_text(out, part->key);
        buf_add_byte(out, json->type == JSON_OBJECT ? ':' : '-');
        const bool holds_several =
            is_declaration &&
            str_is_among(part->key, "fields matching first any_of exactly_one_of also");
        write_part(out, part, !holds_several, json->type == JSON_ARRAY, indent + 2);
    }
}

static void write_keys(struct buf *out, const struct declaration_draft *draft)
{
    for (size_t i = 0; i < draft->notes.count; i++) {
        buf_add_text(out, "    # check: ");
        for (struct str rest = draft->notes.items[i]; rest.len > 0;)
            rest = str_skip(rest, yaml_add_comment_character(out, rest));
        buf_add_byte(out, '\n');
    }
    struct json parameters = draft->parameters.json;
    parameters.type = JSON_OBJECT;
    buf_add_text(out, "    parameters:");
    write_part(out, &parameters, false, false, TOOL_INDENT + 2);
    if (draft->all_parameters.json.first) {
        buf_add_text(out, "    all_parameters:");
        write_part(out, &draft->all_parameters.json, true, false, TOOL_INDENT + 2);
    }
    if (draft->types.json.first) {
        buf_add_text(out, "    types:");
        write_part(out, &draft->types.json, false, false, TOOL_INDENT + 2);
    }
}

bool declaration_finish(struct declaration_draft *draft, struct buf *out)
{
    if (draft->failed)
        return false;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(32 * TEXT_MAX_BYTES);
    CLEANUP(buf_release) struct buf yaml = buf_with_limit(TEXT_MAX_BYTES);
    const struct str head = STR("tools:\n  tool:\n"); /* as deep as it will stand */
    buf_add(&yaml, head);
    write_keys(&yaml, draft);
    struct error why;
    struct str text;
    const struct node *root = NULL;
    struct parameter loaded;
    if (buf_finish(&yaml, &text, &why) && node_parse(&arena, "its draft", text, &root, &why) &&
        parameter_load_tool(&arena, programs_none(), root->first->first, &loaded, &why)) {
        buf_add(out, str_skip(text, head.len));
        return true;
    }
    *draft =
        (struct declaration_draft){draft->arena, draft->err, .all_parameters = DECLARATION_MAP};
    declaration_note(draft, "nothing could be declared, so any parameters are taken: %s", why.text);
    declaration_add(draft, &draft->all_parameters, STR("others"), declaration_any(draft));
    write_keys(out, draft);
    return !draft->failed;
}
