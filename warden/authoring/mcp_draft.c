#include "warden/authoring/mcp_draft.h"

#include "common/text.h"
#include "warden/authoring/inferred_type.h"
#include "warden/authoring/yaml_write.h"
#include "warden/policy/tool.h"

#define TOOL_BYTES (16 * MIB)
enum { WORD_BYTES = 64, LINE_BYTES = 80, LONGEST_LINE_BYTES = 96 };

static size_t add_character(struct buf *out, struct str text)
{
    uint32_t character = 0;
    const size_t len = text_decode(text, &character);
    if (character == 0xFFFE || character == 0xFFFF) /* YAML refuses these, in a comment too */
        buf_printf(out, "\\u{%X}", character);
    else
        text_add_visible(out, str_slice(text, 0, len ?: 1), TEXT_ONE_LINE);
    return len ?: 1;
}

/* Wrapped, and without blank lines or indentation, so that nothing can be pushed out of sight. */
static void add_quote(struct buf *out, struct str label, struct str text)
{
    struct str line;
    while (text.len && out->state == BUF_OK) {
        str_cut(text, '\n', &line, &text);
        while ((line = str_trim(line)).len && out->state == BUF_OK) {
            buf_printf(out, "    # server> %.*s%s", STR_ARG(label), label.len ? ": " : "");
            label.len = 0;
            for (size_t start = out->len;
                 line.len &&
                 out->len - start < (line.ptr[0] == ' ' ? LINE_BYTES : LONGEST_LINE_BYTES);)
                line = str_skip(line, add_character(out, line));
            buf_add_byte(out, '\n');
        }
    }
}

static bool is_word(struct str text)
{
    return str_is_name(text, "_.-", WORD_BYTES);
}

static bool are_words(const struct json *choices)
{
    JSON_EACH (choice, choices)
        if (choice->type == JSON_STRING && !is_word(choice->text))
            return false;
    return choices->type != JSON_STRING || is_word(choices->text);
}

/* Takes the server's sentences out of what the model would be shown. */
// NOLINTNEXTLINE(misc-no-recursion): learning has capped the depth
static void quote_type(struct buf *out, struct inferred_type *inferred, struct str label)
{
    add_quote(out, label, inferred->description);
    inferred->description = inferred->pattern = (struct str){0};
    if (inferred->choices && !are_words(inferred->choices))
        inferred->choices = NULL;
    if (inferred->items)
        quote_type(out, inferred->items, label);
    for (struct inferred_type *field = inferred->fields; field; field = field->next)
        quote_type(out, field, field->name);
}

static bool write_tool(struct arena *arena, struct buf *out, const struct mcp_draft *draft,
                       const struct json *listed, struct str own_name, struct error *err)
{
    const struct json *definition = json_get(listed, "definition");
    const struct str name = json_get_string(definition, "name");
    struct inferred_type parameters = {0};
    if (!inferred_type_learn_schema(arena, &parameters, json_get(definition, "inputSchema"), err))
        return false;
    buf_add_text(out, "  ");
    yaml_add_text(out, own_name);
    buf_add_text(out, ":\n");
    add_quote(out, STR(""), json_get_string(definition, "description"));
    quote_type(out, &parameters, STR(""));
    buf_printf(out, "    description: The tool %s of the server %s.  # check: write your own\n",
               name.ptr, draft->server.ptr);
    buf_add_text(out, "    parameters:");
    inferred_type_write(out, &parameters, 6);
    buf_add_text(out, "    run:\n      kind: mcp\n      server: ");
    yaml_add_text(out, draft->server);
    buf_add_text(out, "\n      tool: ");
    yaml_add_text(out, name);
    buf_add_text(out, "\n      pin: ");
    yaml_add_text(out, json_get_string(listed, "pin"));
    buf_add_text(out, "\n    marks: [untrusted]\n");
    return true;
}

/* As deep in a file as it will stand. */
static bool check_loads(struct arena *arena, const struct mcp_draft *draft, struct str text,
                        struct error *err)
{
    const struct node *root = NULL;
    struct tool tool;
    return arena_printf(arena, &text, err, "tools:\n%.*s", STR_ARG(text)) &&
           node_parse(arena, "its declaration", text, &root, err) &&
           tool_load(arena, programs_none(), draft->servers, root->first->first, &tool, err);
}

static bool add_tool(struct buf *out, const struct mcp_draft *draft, const struct json *listed,
                     struct str own_name, struct error *err)
{
    const struct str name = json_get_string(json_get(listed, "definition"), "name");
    if (!is_word(name))
        return fail(err, ERR_INVALID, "its name is not 1 to %d of A-Za-z0-9_.-", WORD_BYTES);
    JSON_EACH (other, draft->listed)
        if (other != listed &&
            str_equal(json_get_string(json_get(other, "definition"), "name"), name))
            return fail(err, ERR_INVALID, "the server lists that name twice");

    CLEANUP(arena_release) struct arena arena = arena_with_limit(8 * TOOL_BYTES);
    CLEANUP(buf_release) struct buf declaration = buf_with_limit(TOOL_BYTES);
    struct str text;
    if (!write_tool(&arena, &declaration, draft, listed, own_name, err) ||
        !buf_finish(&declaration, &text, err) || !check_loads(&arena, draft, text, err))
        return false;
    buf_add(out, text);
    return true;
}

bool mcp_draft_write(struct arena *arena, struct buf *out, const struct mcp_draft *draft,
                     struct str_list *names, struct error *err)
{
    struct str *added = ARENA_NEW(arena, struct str, draft->listed->count, err);
    if (!added)
        return false;
    *names = (struct str_list){added, 0};
    struct error why = {ERR_INVALID, "it lists none"};
    buf_add_text(out, "tools:\n");
    JSON_EACH (listed, draft->listed) {
        const struct str name = json_get_string(json_get(listed, "definition"), "name");
        if (!arena_printf(arena, &added[names->count], err, "%s_%.*s", draft->server.ptr,
                          STR_ARG(name)))
            return false;
        if (add_tool(out, draft, listed, added[names->count], &why)) {
            names->count++;
        } else {
            buf_add_text(out, "  # check: a tool is left out.\n");
            add_quote(out, STR("name"), name);
            add_quote(out, STR("cause"), str_from(why.text));
        }
        buf_add_byte(out, '\n');
    }
    if (names->count == 0)
        return fail(err, ERR_INVALID, "the server has no tool that can be declared: %s", why.text);
    buf_printf(out, "rules:\n  - id: %s-ask\n    tool: ", draft->server.ptr);
    yaml_add_texts(out, *names);
    buf_add_text(out, "\n    then: ask\n");
    return true;
}
