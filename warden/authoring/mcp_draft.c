#include "warden/authoring/mcp_draft.h"

#include "warden/authoring/schema_import.h"
#include "warden/authoring/yaml_write.h"
#include "warden/policy/catalog.h"
#include "warden/policy/tool.h"

#define TOOL_BYTES (16 * MIB)
enum { WORD_BYTES = 128, DIGEST_DIGITS = 6, LINE_BYTES = 80, LONGEST_LINE_BYTES = 96 };

/* Wrapped, and without blank lines or indentation, so that nothing can be pushed out of sight. */
static void add_quote(struct buf *out, struct str label, struct str text)
{
    struct str line;
    while (text.len && out->state == BUF_OK) {
        str_cut(text, '\n', &line, &text);
        while ((line = str_trim(line)).len && out->state == BUF_OK) {
            buf_add_text(out, "    # server> ");
            const char *colon = label.len ? ": " : "";
            while (label.len)
                label = str_skip(label, yaml_add_comment_character(out, label));
            buf_add_text(out, colon);
            for (size_t start = out->len;
                 line.len &&
                 out->len - start < (line.ptr[0] == ' ' ? LINE_BYTES : LONGEST_LINE_BYTES);)
                line = str_skip(line, yaml_add_comment_character(out, line));
            buf_add_byte(out, '\n');
        }
    }
}

static bool is_word(struct str text)
{
    return str_is_name(text, "_./-", WORD_BYTES);
}

static bool write_tool(struct arena *arena, struct buf *out, const struct mcp_draft *draft,
                       const struct json *listed, struct str own_name, struct error *err)
{
    const struct json *definition = json_get(listed, "definition");
    const struct str name = json_get_string(definition, "name");
    struct declaration_draft declared = {.arena = arena, .err = err};
    struct declaration quotes = DECLARATION_MAP;
    schema_import(&declared, json_get(definition, "inputSchema"), &quotes);
    buf_add_text(out, "  ");
    yaml_add_text(out, own_name);
    buf_add_text(out, ":\n");
    add_quote(out, STR(""), json_get_string(definition, "description"));
    JSON_EACH (quote, &quotes.json)
        add_quote(out, quote->key, quote->text);
    buf_printf(out, "    description: The tool %s of the server %s.  # check: write your own\n",
               name.ptr, draft->server.ptr);
    if (!declaration_finish(&declared, out))
        return false;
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
        return fail(err, ERR_INVALID, "its name is not 1 to %d of A-Za-z0-9_./-", WORD_BYTES);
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

/* "SERVER_TOOL", as model APIs take it. One that had to be changed ends in a part of the digest
 * of the server's name for it, so it is the same in every import, and no other tool's. */
static bool name_tool(struct arena *arena, struct str server, struct str name, struct str *out,
                      struct error *err)
{
    if (!arena_printf(arena, out, err, "%s%s_%.*s", catalog_is_model_name(server) ? "" : "_",
                      server.ptr, STR_ARG(name)))
        return false;
    if (catalog_is_model_name(*out) && !str_is(*out, CATALOG_RESULT_TOOL))
        return true;
    char stem[CATALOG_NAME_MAX_BYTES - DIGEST_DIGITS] = "";
    for (size_t i = 0; i < out->len && i + 1 < sizeof stem; i++)
        stem[i] = (char)(str_is_name(str_slice(*out, i, i + 1), "-", 1) ? out->ptr[i] : '_');
    return arena_printf(arena, out, err, "%s_%.*s", stem, DIGEST_DIGITS, digest_of(*out).hex);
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
        if (!name_tool(arena, draft->server, name, &added[names->count], err))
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
