#include "warden/policy/catalog.h"

#include "warden/policy/json_schema.h"
#include "warden/policy/rules.h"

/* An MCP client runs nothing itself, so its model has to know that a yes is all there is. */
#define ONLY_ASKS "This tool only asks for permission. It does not do the work."

static const struct {
    const char *name, *schema_key;
} formats[] = {
    [CATALOG_WARDEN] = {"warden", "input_schema"},
    [CATALOG_ANTHROPIC] = {"anthropic", "input_schema"},
    [CATALOG_OPENAI_CHAT] = {"openai", "parameters"},
    [CATALOG_OPENAI_RESPONSES] = {"openai-responses", "parameters"},
    [CATALOG_MCP] = {"mcp", "inputSchema"},
};

bool catalog_format_named(struct str name, enum catalog_format *out, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        if (str_is(name, formats[i].name)) {
            *out = (enum catalog_format)i;
            return true;
        }
    }
    return fail(err, ERR_INVALID,
                "\"format\" is warden, anthropic, openai, openai-responses or mcp");
}

static bool put_tool(struct arena *arena, struct buf *out, const struct tool *tool,
                     const struct scope *scope, enum catalog_format format, struct error *err)
{
    const bool runs = tool->run || tool->post;
    struct str description = str_trim(tool->description);
    if (format == CATALOG_MCP && !runs &&
        !arena_printf(arena, &description, err, "%.*s%s" ONLY_ASKS, STR_ARG(description),
                      description.len ? "\n\n" : ""))
        return false;

    json_open(out, NULL, '{');
    if (format == CATALOG_OPENAI_CHAT || format == CATALOG_OPENAI_RESPONSES)
        json_put_text(out, "type", "function");
    if (format == CATALOG_OPENAI_CHAT)
        json_open(out, "function", '{');
    json_put_string(out, "name", tool->name);
    json_put_string(out, "description", description);
    if (!json_schema_put(arena, out, formats[format].schema_key, &tool->parameters, scope, err))
        return false;
    if (format == CATALOG_OPENAI_RESPONSES) /* the default there, which has no optional members */
        json_put_bool(out, "strict", false);
    if (format == CATALOG_WARDEN) {
        json_put_bool(out, "runs", runs);
        json_put_strings(out, "marks", tool->marks);
    }
    if (format == CATALOG_OPENAI_CHAT)
        json_close(out, '}');
    json_close(out, '}');
    return true;
}

bool catalog_put(struct arena *arena, struct buf *out, const struct rules *rules,
                 const struct agent *agent, struct str session, enum catalog_format format,
                 struct error *err)
{
    const struct scope scope = {.agent = agent->name, .session = session};
    for (size_t i = 0; i < agent->tools.count; i++) {
        const struct tool *tool = rules_tool(rules, agent->tools.items[i]);
        if (!put_tool(arena, out, tool, &scope, format, err))
            return false;
    }
    return true;
}
