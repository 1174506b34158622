#include "warden/hook/event.h"

#include "common/digest.h"
#include "common/json.h"
#include "common/text.h"
#include "common/urlencode.h"
#include "warden/hook/patch.h"
#include "warden/hook/paths.h"

#include <unistd.h>

enum { SESSION_MAX_BYTES = 64 };

struct reader {
    struct arena *arena;
    const struct hook_agent *agent;
    const struct json *input;
    struct str name, session, workdir, cwd;
    struct hook_call *call;
    struct error *err;
};

static bool add_request(const struct reader *r, struct str tool, const struct buf *parameters)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(EVENT_MAX_BYTES);
    struct str members;
    if (!buf_finish(parameters, &members, r->err))
        return false;
    json_put_string(&text, "tool_name", tool);
    json_put_raw(&text, "parameters", members);
    if (str_is(tool, "write_file"))
        json_put_raw(&text, "if_declared", STR("[\"content\"]"));
    json_put_bool(&text, "caller_runs", true);
    json_put_string(&text, "workdir", r->workdir);
    json_put_string(&text, "cwd", r->cwd);
    json_put_optional(&text, "session_id", r->session);

    struct hook_call *call = r->call;
    if (!buf_finish(&text, &members, r->err))
        return false;
    if (str_list_has((struct str_list){call->requests, call->count}, members))
        return true;
    if (call->count == EVENT_MAX_REQUESTS)
        return fail(r->err, ERR_INVALID, "it names over %d files or URLs; split it",
                    EVENT_MAX_REQUESTS);
    struct str *added = ARENA_PUSH(r->arena, call->requests, call->count, r->err);
    return added && arena_copy(r->arena, members, added, r->err);
}

/* `content` is zeroed but for write_file. */
static bool add_simple(const struct reader *r, const char *tool, const char *key, struct str value,
                       struct str content)
{
    CLEANUP(buf_release) struct buf parameters = buf_with_limit(EVENT_MAX_BYTES);
    json_open(&parameters, NULL, '{');
    json_put_string(&parameters, key, value);
    if (content.ptr)
        json_put_string(&parameters, "content", content);
    json_close(&parameters, '}');
    return add_request(r, str_from(tool), &parameters);
}

static bool add_as_it_is(const struct reader *r, struct str tool)
{
    CLEANUP(buf_release) struct buf parameters = buf_with_limit(EVENT_MAX_BYTES);
    json_put_value(&parameters, NULL, r->input);
    return add_request(r, tool, &parameters);
}

/* *out is zeroed if the member is absent or null, or `key` is NULL. */
static bool optional_text(const struct reader *r, const struct json *object, const char *key,
                          struct str *out)
{
    const struct json *value = key ? json_get(object, key) : NULL;
    *out = value && value->type == JSON_STRING ? value->text : (struct str){0};
    return !value || out->ptr || value->type == JSON_NULL ||
           fail(r->err, ERR_INVALID, "\"%s\" is %s, not a string", key,
                json_type_name(value->type));
}

static bool required_text(const struct reader *r, const struct json *object, const char *key,
                          struct str *out)
{
    return optional_text(r, object, key, out) &&
           (out->len > 0 || fail(r->err, ERR_INVALID, "\"%s\" is missing or empty", key));
}

static bool add_names(const struct reader *r, struct str path, struct str content)
{
    struct str names[PATHS_NAMES];
    if (!paths_join(r->arena, r->cwd, path, &path, r->err) ||
        !paths_names(r->arena, path, names, r->err))
        return false;
    for (size_t i = 0; i < PATHS_NAMES; i++)
        if (!add_simple(r, content.ptr ? "write_file" : "read_file", "path", names[i], content))
            return false;
    return true;
}

/* A write if there is `content`, and else a read. */
static bool add_file(const struct reader *r, struct str path, struct str content)
{
    if (!r->agent->mends_paths)
        return add_names(r, path, content);
    if (str_starts(path, STR("@")) || str_starts(path, STR("file:")))
        return fail(r->err, ERR_INVALID, "give the path %.*s as a plain absolute one",
                    STR_ARG(path));
    struct str decoded;
    return add_names(r, path, content) && url_decode(r->arena, path, URL_PATH, &decoded, r->err) &&
           add_names(r, decoded, content);
}

static bool add_link(const struct reader *r, struct str folder, struct str word)
{
    struct str real;
    return paths_behind_link(r->arena, r->workdir, folder, word, &real, r->err) &&
           (!real.ptr || add_simple(r, "read_file", "path", real, (struct str){0}));
}

/* The warden reads a command, but cannot see our links. Without parsing it, we take whatever stands
 * between blanks, quotes and operators for a path, and ask to read what lies behind a link. */
static bool add_links(const struct reader *r, struct str text)
{
    struct str entered = {0}, previous = {0};
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        while (end < text.len && !str_has(STR(" \t\n'\"`;&|<>()="), text.ptr[end]))
            end++;
        const struct str word = str_slice(text, start, end);
        if (!word.len)
            continue;
        if (!add_link(r, r->cwd, word) || (entered.ptr && !add_link(r, entered, word)))
            return false;
        /* A folder that cannot be resolved cannot be entered either. */
        struct str folder;
        struct error ignored;
        if (str_is(previous, "cd") &&
            paths_join(r->arena, entered.ptr ? entered : r->cwd, word, &folder, &ignored) &&
            paths_resolve(r->arena, folder, &folder, &ignored))
            entered = folder;
        previous = word;
    }
    return true;
}

static bool add_command(struct reader *r, const struct hook_tool *tool)
{
    const struct json *command = json_get(r->input, tool->key);
    struct str folder;
    if (!json_is(command, JSON_STRING) && !json_is(command, JSON_ARRAY))
        return fail(r->err, ERR_INVALID, "it has no \"%s\" to judge", tool->key);
    if (!optional_text(r, r->input, tool->second, &folder) ||
        !paths_join(r->arena, r->cwd, folder, &folder, r->err) ||
        !paths_resolve(r->arena, folder, &r->cwd, r->err))
        return false;
    CLEANUP(buf_release) struct buf parameters = buf_with_limit(EVENT_MAX_BYTES);
    json_open(&parameters, NULL, '{');
    json_put_value(&parameters, "command", command);
    json_close(&parameters, '}');
    if (!add_request(r, STR("shell"), &parameters))
        return false;
    if (command->type == JSON_STRING)
        return add_links(r, command->text);
    JSON_EACH (word, command)
        if (word->type == JSON_STRING && !add_links(r, word->text))
            return false;
    return true;
}

static bool may_leave_folder(struct str glob)
{
    return str_starts(glob, STR("/")) || str_starts(glob, STR("~")) ||
           str_find(glob, STR("..")) < glob.len;
}

/* A glob goes as a path, so that *.pem meets the rules for such files. */
static bool add_glob(const struct reader *r, const struct hook_tool *tool, struct str folder,
                     const struct json *glob)
{
    if (glob->type != JSON_STRING)
        return glob->type == JSON_NULL ||
               fail(r->err, ERR_INVALID, "\"%s\" has something else than text", tool->second);
    if (str_starts(glob->text, STR("!")) ||
        (tool->use == USE_LIST && !may_leave_folder(glob->text)))
        return true;
    struct str path;
    return paths_join(r->arena, folder, glob->text, &path, r->err) &&
           add_file(r, path, (struct str){0});
}

static bool add_search(const struct reader *r, const struct hook_tool *tool)
{
    const struct json *globs = json_get(r->input, tool->second);
    struct str folder;
    if (!optional_text(r, r->input, tool->key, &folder) || !add_file(r, folder, (struct str){0}) ||
        !paths_join(r->arena, r->cwd, folder, &folder, r->err))
        return false;
    if (!json_is(globs, JSON_ARRAY))
        return !globs || add_glob(r, tool, folder, globs);
    JSON_EACH (glob, globs)
        if (!add_glob(r, tool, folder, glob))
            return false;
    return true;
}

static void add_lines(struct buf *out, char sign, struct str text)
{
    for (struct str line; text.len > 0;) {
        str_cut(text, '\n', &line, &text);
        buf_add_byte(out, sign);
        buf_add(out, line);
        buf_add_byte(out, '\n');
    }
}

static bool add_hunk(const struct reader *r, const struct json *edit, struct buf *diff)
{
    struct str old, new;
    if (!optional_text(r, edit, "old_string", &old) || !optional_text(r, edit, "new_string", &new))
        return false;
    const bool everywhere =
        json_get_bool(edit, "replace_all") || json_get_bool(edit, "allow_multiple");
    buf_add_text(diff, everywhere ? "@@ everywhere\n" : "@@\n");
    add_lines(diff, '-', old);
    add_lines(diff, '+', new);
    return true;
}

static bool add_edit(const struct reader *r, struct str path)
{
    struct str text;
    if (!paths_join(r->arena, r->cwd, path, &text, r->err))
        return false;
    if (r->agent->mends_paths && path.ptr[0] != '/' && access(text.ptr, F_OK) != 0)
        return fail(r->err, ERR_INVALID, "there is no %s; give the file's absolute path", text.ptr);

    CLEANUP(buf_release) struct buf diff = buf_with_limit(EVENT_MAX_BYTES);
    const struct json *edits = json_get(r->input, "edits");
    if ((!edits || json_get(r->input, "new_string")) && !add_hunk(r, r->input, &diff))
        return false;
    JSON_EACH (edit, edits)
        if (!add_hunk(r, edit, &diff))
            return false;
    return arena_copy_buf(r->arena, &diff, &text, r->err) && add_file(r, path, text);
}

static bool add_patch(const struct reader *r, struct str text)
{
    struct patch patch;
    if (!patch_parse(r->arena, text, &patch, r->err))
        return false;
    for (size_t i = 0; i < patch.count; i++)
        if (!add_file(r, patch.files[i].path, patch.files[i].text))
            return false;
    return true;
}

/* Up to the first space of any kind, which it skips. */
static struct str take_word(struct str *rest)
{
    uint32_t character = 0;
    size_t end = 0, len = 0;
    while ((len = text_decode(str_skip(*rest, end), &character)) && character != ' ' &&
           !text_is_hidden(character))
        end += len;
    const struct str word = str_slice(*rest, 0, end);
    *rest = str_skip(*rest, end + (len ? len : 1));
    return word;
}

static bool add_urls(const struct reader *r, const struct hook_tool *tool)
{
    struct str url, prose;
    if (!optional_text(r, r->input, tool->key, &url) ||
        !optional_text(r, r->input, tool->second, &prose) ||
        (url.len > 0 && !add_simple(r, "fetch", "url", url, (struct str){0})))
        return false;
    /* An invisible character could join two words into another URL than we see. */
    for (bool after_url = false; prose.len > 0;) {
        if (after_url && !str_has(STR(" \t\r\n"), prose.ptr[-1]))
            return fail(r->err, ERR_INVALID, "a URL has an invisible character; remove it");
        url = take_word(&prose);
        after_url = str_find(url, STR("://")) < url.len;
        if (after_url && !add_simple(r, "fetch", "url", url, (struct str){0}))
            return false;
    }
    return r->call->count > 0 || fail(r->err, ERR_INVALID, "it names no URL");
}

static bool add_built_in(struct reader *r, const struct hook_tool *tool)
{
    struct str value, content;
    switch (tool->use) {
    case USE_NOTHING:
        return !str_is(json_get_string(r->input, "isolation"), "remote") ||
               fail(r->err, ERR_INVALID, "a remote agent has no hook; start it here instead");
    case USE_SHELL:
        return add_command(r, tool);
    case USE_READ:
        return required_text(r, r->input, tool->key, &value) && add_file(r, value, (struct str){0});
    case USE_LIST:
    case USE_SEARCH:
        return add_search(r, tool);
    case USE_WRITE:
        return required_text(r, r->input, tool->key, &value) &&
               optional_text(r, r->input, tool->second, &content) &&
               add_file(r, value, content.ptr ? content : STR(""));
    case USE_EDIT:
        return required_text(r, r->input, tool->key, &value) && add_edit(r, value);
    case USE_PATCH:
        return required_text(r, r->input, tool->key, &value) && add_patch(r, value);
    case USE_FETCH:
        return add_urls(r, tool);
    case USE_WEB_SEARCH:
        return required_text(r, r->input, tool->key, &value) &&
               add_simple(r, "web_search", "query", value, (struct str){0});
    }
    return fail(r->err, ERR_INTERNAL, "its kind is not known");
}

static bool read_place(struct reader *r, const struct json *root, struct str workdir)
{
    if (!required_text(r, root, "cwd", &r->cwd) ||
        !optional_text(r, root, "session_id", &r->session))
        return false;
    if (r->cwd.ptr[0] != '/' || str_has(r->cwd, '\0'))
        return fail(r->err, ERR_INVALID, "\"cwd\" is no absolute path");
    if (json_get_bool(root, "tool_target_is_remote"))
        return fail(r->err, ERR_INVALID, "its files are on another machine");
    if (r->session.len > 0 && !str_is_name(r->session, "_-", SESSION_MAX_BYTES) &&
        !arena_copy(r->arena, str_from(digest_of(r->session).hex), &r->session, r->err))
        return false;
    if (workdir.len == 0)
        workdir = json_get_string(root, "workspace_cwd");
    return paths_resolve(r->arena, workdir.len > 0 ? workdir : r->cwd, &r->workdir, r->err) &&
           paths_resolve(r->arena, r->cwd, &r->cwd, r->err);
}

static bool add_call(struct reader *r, const struct json *root, struct str_list further)
{
    const struct json *mcp = json_get(root, "mcp_context");
    if (json_is(mcp, JSON_OBJECT)) {
        struct str server, name;
        return required_text(r, mcp, "server_name", &server) &&
               required_text(r, mcp, "tool_name", &name) &&
               arena_printf(r->arena, &name, r->err, "mcp__%s__%s", server.ptr, name.ptr) &&
               add_as_it_is(r, name);
    }
    if (str_starts(r->name, STR("mcp__")) || str_list_has(further, r->name))
        return add_as_it_is(r, r->name);
    const struct hook_tool *tool = hook_agent_tool(r->agent, r->name);
    if (!tool)
        return fail(r->err, ERR_INVALID,
                    "the hook does not know this tool, so use another. To have it judged, a person "
                    "can declare it in the rule file and run `warden hook install %s --tool NAME`",
                    r->agent->name);
    r->call->justification = json_get_string(r->input, "description");
    return add_built_in(r, tool);
}

bool event_read(struct arena *arena, const struct event_options *options, struct str text,
                struct hook_call *out, struct error *err)
{
    *out = (struct hook_call){0};
    struct reader r = {.arena = arena, .agent = options->agent, .call = out, .err = err};
    const struct json *root = NULL;
    struct str event;
    if (!json_parse(arena, text, JSON_MESSAGE_DEPTH, &root, err) ||
        !required_text(&r, root, "tool_name", &r.name) ||
        !optional_text(&r, root, "hook_event_name", &event) ||
        !read_place(&r, root, options->workdir))
        return fail_context(err, "cannot read the event");
    if (event.ptr && !str_is(event, r.agent->event))
        return fail(err, ERR_INVALID, "this hook is for the event %s of %s, not for %s",
                    r.agent->event, r.agent->title, event.ptr);
    r.input = json_get(root, "tool_input");
    if (!json_is(r.input, JSON_OBJECT))
        return fail(err, ERR_INVALID, "cannot read the event: \"tool_input\" is no object");
    return add_call(&r, root, options->tools) || fail_context(err, "%s", r.name.ptr);
}
