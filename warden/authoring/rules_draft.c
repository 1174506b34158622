#include "warden/authoring/rules_draft.h"

#include "warden/authoring/inferred_type.h"
#include "warden/authoring/schema_import.h"
#include "warden/authoring/yaml_write.h"
#include "warden/policy/catalog.h"
#include "warden/policy/rules.h"

enum { NAME_MAX_BYTES = 128, ID_STEM_BYTES = 100, TOOLS_MAX = 10000, MISFITS_LISTED = 10 };

struct drafted_tool {
    struct str name, description;
    bool is_defined;
    const struct json *schema;       /* of its last definition */
    struct inferred_type parameters; /* for one that has none */
};

struct call {
    size_t line;
    struct request request;
};

struct drafter {
    struct arena *arena;
    size_t line; /* that is being read; 0 if the input is one value */
    struct drafted_tool *tools;
    struct call *calls;
    struct str *misfits;
    size_t tool_count, call_count, listed_count, misfit_count;
    struct error *err;
};

static bool add_misfit(struct drafter *d, size_t line, struct str tool, struct str why)
{
    if (++d->misfit_count > MISFITS_LISTED)
        return true;
    struct str *text = ARENA_PUSH(d->arena, d->misfits, d->listed_count, d->err);
    tool = str_slice(tool, 0, NAME_MAX_BYTES);
    if (text && line > 0)
        return arena_printf(d->arena, text, d->err, "line %zu: %.*s: %.*s", line, STR_ARG(tool),
                            STR_ARG(why));
    return text && arena_printf(d->arena, text, d->err, "%.*s: %.*s", STR_ARG(tool), STR_ARG(why));
}

/* *out is NULL, and a misfit is noted, if no tool can have the name. */
static bool find_tool(struct drafter *d, struct str name, struct drafted_tool **out)
{
    *out = NULL;
    if (!str_is_name(name, "_.-", NAME_MAX_BYTES))
        return add_misfit(d, d->line, name, STR("A tool's name is 1 to 128 of A-Za-z0-9_.-"));
    if (str_is(name, CATALOG_RESULT_TOOL))
        return add_misfit(d, d->line, name, STR("This is the name of the MCP server's own tool."));
    for (size_t i = 0; i < d->tool_count && !*out; i++)
        if (str_equal(d->tools[i].name, name))
            *out = &d->tools[i];
    if (!*out && d->tool_count == TOOLS_MAX)
        return fail(d->err, ERR_INVALID, "there are over %d tools", TOOLS_MAX);
    if (!*out && !(*out = ARENA_PUSH(d->arena, d->tools, d->tool_count, d->err)))
        return false;
    (*out)->name = name;
    return true;
}

static bool read_definition(struct drafter *d, const struct json *item, const struct json *schema)
{
    struct drafted_tool *tool = NULL;
    if (!find_tool(d, json_get_string(item, "name"), &tool))
        return false;
    if (!tool)
        return true;
    tool->description = json_get_string(item, "description");
    tool->is_defined = true;
    tool->schema = schema;
    return true;
}

static bool read_call(struct drafter *d, struct str name, const struct json *parameters)
{
    static const struct json none = {.type = JSON_OBJECT};
    struct error ignored;
    if (!parameters || (parameters->type == JSON_STRING && parameters->text.len == 0))
        parameters = &none;
    if ((parameters->type == JSON_STRING &&
         !request_unwrap(d->arena, parameters->text, &parameters, &ignored)) ||
        parameters->type != JSON_OBJECT)
        return add_misfit(d, d->line, name, STR("Its parameters are no JSON object."));

    struct drafted_tool *tool = NULL;
    if (!find_tool(d, name, &tool))
        return false;
    if (!tool)
        return true;
    struct call *call = ARENA_PUSH(d->arena, d->calls, d->call_count, d->err);
    if (!call)
        return false;
    *call = (struct call){d->line, {.tool_name = name, .parameters = parameters}};
    return inferred_type_learn_value(d->arena, &tool->parameters, parameters, d->err);
}

static const struct json *first_of(const struct json *object, const char *keys)
{
    for (struct str key, rest = str_from(keys); rest.len > 0;) {
        str_cut(rest, ' ', &key, &rest);
        const struct json *found = json_find(object, key);
        if (found && found->type != JSON_NULL)
            return found;
    }
    return NULL;
}

/* OpenAI's definitions and our requests both have `parameters`. */
static bool is_function_definition(const struct json *item)
{
    const struct json *parameters = json_get(item, "parameters");
    if (first_of(item, "tool_name arguments input"))
        return false;
    return json_get(item, "description") || str_is(json_get_string(item, "type"), "function") ||
           (str_is(json_get_string(parameters, "type"), "object") &&
            json_get(parameters, "properties"));
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static bool read_item(struct drafter *d, const struct json *item)
{
    if (item->type == JSON_ARRAY) {
        JSON_EACH (inner, item)
            if (!read_item(d, inner))
                return false;
        return true;
    }
    const struct json *name = first_of(item, "tool_name name");
    const struct json *schema = first_of(item, "input_schema inputSchema");
    if (json_is(name, JSON_STRING) && (schema || is_function_definition(item)))
        return read_definition(d, item, schema ? schema : json_get(item, "parameters"));
    if (json_is(name, JSON_STRING))
        return read_call(d, name->text, first_of(item, "parameters arguments input"));

    const struct json *inner = first_of(item, "function tools functions tool_calls result params");
    if (inner)
        return read_item(d, inner);
    return json_get_bool(item, "cancel") ||
           fail(d->err, ERR_INVALID,
                "expected a call or a tool's definition, with \"tool_name\" or \"name\"");
}

static bool is_json_lines(struct str input)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    struct str first, rest;
    const struct json *json = NULL;
    struct error ignored;
    return str_cut(str_trim(input), '\n', &first, &rest) &&
           json_parse(&scratch, first, JSON_MESSAGE_DEPTH, &json, &ignored);
}

static bool read_value(struct drafter *d, struct str text)
{
    const struct json *json = NULL;
    return str_trim(text).len == 0 ||
           (json_parse(d->arena, text, JSON_MESSAGE_DEPTH, &json, d->err) && read_item(d, json));
}

static bool read_input(struct drafter *d, struct str input)
{
    const struct str byte_order_mark = STR("\xEF\xBB\xBF");
    if (str_starts(input, byte_order_mark))
        input = str_skip(input, byte_order_mark.len);
    if (!is_json_lines(input))
        return read_value(d, input);
    for (struct str line; input.len > 0;) {
        str_cut(input, '\n', &line, &input);
        d->line++;
        if (!read_value(d, line))
            return fail_context(d->err, "line %zu", d->line);
    }
    return true;
}

static bool write_tool(const struct drafter *d, struct buf *out, const struct drafted_tool *tool)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(256 * MIB);
    struct declaration_draft draft = {.arena = &arena, .err = d->err};
    if (tool->is_defined)
        schema_import(&draft, tool->schema, NULL);
    else
        inferred_type_declare(&draft, &tool->parameters);
    if (!catalog_is_model_name(tool->name))
        declaration_note(&draft,
                         "model APIs refuse the name of this tool; see `warden rules lint`");
    buf_add_text(out, "  ");
    yaml_add_text(out, tool->name);
    buf_add_text(out, ":\n");
    if (tool->description.len > 0 && !str_has(tool->description, '\0')) {
        buf_add_text(out, "    description: ");
        yaml_add_text(out, tool->description);
        buf_add_byte(out, '\n');
    }
    return declaration_finish(&draft, out) || fail_context(d->err, "%s", tool->name.ptr);
}

static void open_rule(struct buf *out, const char *prefix, const struct drafted_tool *tool,
                      size_t index)
{
    buf_printf(out, "  - {id: %s/%.*s", prefix, STR_ARG(str_slice(tool->name, 0, ID_STEM_BYTES)));
    if (tool->name.len > ID_STEM_BYTES)
        buf_printf(out, "/%zu", index);
    buf_add_text(out, ", tool: ");
    yaml_add_text(out, tool->name);
    buf_add_text(out, ", then: ask");
}

static void write_rules(struct buf *out, const struct drafted_tool *tool, size_t index)
{
    const struct inferred_type *command =
        tool->is_defined ? NULL : inferred_type_command(&tool->parameters);
    open_rule(out, "ask", tool, index);
    buf_add_text(out, "}\n");
    if (command) {
        open_rule(out, "ask-opaque", tool, index);
        buf_printf(out, ", when: {%s: {opaque: true}}}\n", command->name.ptr);
    }
}

static bool write_file(const struct drafter *d, struct str agent, struct str *text)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    buf_add_text(&out, "# A draft, in which every call waits for a person. Check the types, then\n"
                       "# allow what is harmless. A tool without `run` is left to its caller.\n"
                       "version: 1\n\nagents:\n  ");
    yaml_add_text(&out, agent);
    buf_add_text(&out, ":\n    auth: topic\n    tools: [");
    for (size_t i = 0; i < d->tool_count; i++) {
        yaml_separate_wrapping(&out, 12);
        yaml_add_text(&out, d->tools[i].name);
    }
    buf_add_text(&out, "]\n\ntools:\n");
    for (size_t i = 0; i < d->tool_count; i++)
        if (!write_tool(d, &out, &d->tools[i]))
            return false;
    buf_add_text(&out, "\nrules:\n");
    for (size_t i = 0; i < d->tool_count; i++)
        write_rules(&out, &d->tools[i], i);
    return arena_copy_buf(d->arena, &out, text, d->err);
}

static bool try_calls(struct drafter *d, struct str text)
{
    const struct node *root = NULL;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (!node_parse(d->arena, "the draft", text, &root, d->err) ||
        !rules_load_tree(root, &rules, d->err))
        return false;
    for (size_t i = 0; i < d->call_count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
        const struct call *call = &d->calls[i];
        const struct decision decision =
            policy_decide(rules, rules_agent_at(rules, 0), &call->request, 0, &arena);
        if (decision.verdict != VERDICT_ASK &&
            !add_misfit(d, call->line, call->request.tool_name, decision.reason))
            return false;
    }
    return true;
}

bool rules_draft_make(struct arena *arena, struct str input, struct str agent,
                      struct rules_draft *out, struct error *err)
{
    struct drafter d = {.arena = arena, .err = err};
    struct str text;
    if (!read_input(&d, input))
        return false;
    if (d.tool_count == 0)
        return fail(err, ERR_INVALID, "%s",
                    d.listed_count > 0 ? d.misfits[0].ptr : "it has no call and no definition");
    if (!write_file(&d, agent, &text) || !try_calls(&d, text))
        return false;
    *out = (struct rules_draft){text, d.misfit_count, {d.misfits, d.listed_count}};
    return true;
}
