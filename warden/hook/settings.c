#include "warden/hook/settings.h"

#include "common/digest.h"
#include "common/text.h"
#include "warden/hook/hook.h"
#include "warden/hook/json_edit.h"

#include <inttypes.h>

#define TIMEOUT_MARGIN_MS (5 * SECOND_MS)
#define ENTRY_BYTES (64 * KIB)

struct entry {
    struct str command; /* as a JSON string */
    int64_t timeout;    /* in the agent's unit */
};

static bool has_text(struct str text, const char *part)
{
    return str_find(text, str_from(part)) < text.len;
}

/* The shell's "|| exit 2" blocks if the program is missing or was killed. */
static bool make_entry(struct arena *arena, const struct hook_agent *agent, struct str program,
                       const struct hook_files *files, struct entry *out, struct error *err)
{
    int64_t wait_ms = 0;
    if (!hook_read_wait(files->wait, &wait_ms, err))
        return false;
    /* Gemini CLI replaces $NAME even within quotes, and shells differ about the backslash. */
    if (str_has(program, '\'') || str_has(program, '$') || str_has(program, '\\') ||
        text_has_control(program) || !text_is_utf8(program))
        return fail(err, ERR_INVALID,
                    "the path %.*s cannot be quoted for every shell; install warden elsewhere",
                    STR_ARG(program));
    CLEANUP(buf_release) struct buf line = buf_with_limit(ENTRY_BYTES);
    buf_printf(&line, "'%.*s' %s", STR_ARG(program), agent->name);
    if (agent->starts_in_project)
        buf_add_text(&line, " --workdir .");
    if (files->wait)
        buf_printf(&line, " --wait %s", files->wait);
    for (size_t i = 0; i < files->tools.count; i++) {
        if (!str_is_name(files->tools.items[i], "_.-", 128))
            return fail(err, ERR_INVALID, "--tool takes a name of 1 to 128 of A-Za-z0-9_.-");
        buf_printf(&line, " --tool %.*s", STR_ARG(files->tools.items[i]));
    }
    buf_printf(&line, " || exit %d", HOOK_BLOCKS);

    CLEANUP(buf_release) struct buf quoted = buf_with_limit(ENTRY_BYTES);
    if (!buf_finish(&line, &out->command, err))
        return false;
    json_put_string(&quoted, NULL, out->command);
    out->timeout = (wait_ms + HOOK_OVERTIME_MS + TIMEOUT_MARGIN_MS) / agent->timeout_unit_ms;
    return arena_copy_buf(arena, &quoted, &out->command, err);
}

/* A group of one hook for all tools, whose command is ours. */
static bool is_ours(const struct json *group)
{
    const struct json *hooks = json_get(group, "hooks");
    const struct str command = json_get_string(json_first(hooks), "command");
    return json_is(hooks, JSON_ARRAY) && hooks->count == 1 && group->count == 1 &&
           has_text(command, "/warden-hook' ");
}

static bool check_switches(const struct json *root, struct error *err)
{
    const struct json *enabled = json_get(json_get(root, "hooksConfig"), "enabled");
    if (json_get_bool(root, "disableAllHooks"))
        return fail(err, ERR_INVALID, "\"disableAllHooks\" switches hooks off; remove it");
    return !json_is(enabled, JSON_BOOL) || enabled->truth ||
           fail(err, ERR_INVALID, "\"hooksConfig.enabled\" switches hooks off; remove it");
}

/* Adds the member `key`, with nothing between its `brackets`, unless the parent has it. *text is
 * then changed, and *out zeroed. */
static bool descend(struct arena *arena, const struct json_file *file, struct json_place parent,
                    const char *key, enum json_type type, struct str *text, struct json_place *out,
                    struct error *err)
{
    const struct json *child = json_get(parent.value, key);
    *out = child ? json_edit_find(file, parent, child) : (struct json_place){0};
    if (child)
        return child->type == type || fail(err, ERR_INVALID, "\"%s\" is %s, and should be %s", key,
                                           json_type_name(child->type), json_type_name(type));
    struct str member;
    return arena_printf(arena, &member, err, "\"%s\": %s", key, type == JSON_ARRAY ? "[]" : "{}") &&
           json_edit_append(arena, file, parent, member, text, err);
}

/* The event's list of groups. It and "hooks" are added if need be. */
static bool open_groups(struct arena *arena, const char *event, struct str *text,
                        struct json_file *file, struct json_place *groups, struct error *err)
{
    *groups = (struct json_place){0};
    while (!groups->value) {
        struct json_place root, hooks;
        if (!json_edit_open(arena, *text, file, &root, err))
            return false;
        if (root.value->type != JSON_OBJECT)
            return fail(err, ERR_INVALID, "it holds %s, and should hold an object",
                        json_type_name(root.value->type));
        if (!check_switches(root.value, err) ||
            !descend(arena, file, root, "hooks", JSON_OBJECT, text, &hooks, err) ||
            (hooks.value && !descend(arena, file, hooks, event, JSON_ARRAY, text, groups, err)))
            return false;
    }
    return true;
}

/* *index is the place of our group among the event's. */
static bool add_entry(struct arena *arena, const char *event, struct entry entry, struct str *text,
                      size_t *index, struct error *err)
{
    if (str_trim(*text).len == 0)
        *text = STR("{}\n");
    struct json_file file;
    struct json_place groups;
    struct str lines;
    if (!open_groups(arena, event, text, &file, &groups, err) ||
        !arena_printf(arena, &lines, err,
                      "{\n  \"hooks\": [\n"
                      "    {\"type\": \"command\", \"command\": %s, \"timeout\": %" PRId64 "}\n"
                      "  ]\n}",
                      entry.command.ptr, entry.timeout))
        return false;
    *index = 0;
    JSON_EACH (group, groups.value) {
        if (is_ours(group))
            return json_edit_replace(arena, &file, json_edit_find(&file, groups, group), lines,
                                     text, err);
        ++*index;
    }
    return json_edit_append(arena, &file, groups, lines, text, err);
}

/* A table that we add has to be the only place that defines its keys. */
static bool check_toml_line(struct str line, struct str table, struct str key, struct error *err)
{
    struct str name, value;
    if (!str_cut(line, '=', &name, &value) || str_starts(line, STR("#")))
        return str_find(line, key) == line.len || str_starts(line, STR("#")) ||
               fail(err, ERR_INVALID, "it has our hook as %.*s; remove that", STR_ARG(line));
    name = str_trim(name);
    if (str_starts(str_trim(value), STR("false")) &&
        (str_is(table, "[features]") ? str_is_among(name, "hooks codex_hooks")
                                     : str_is(name, "features.hooks")))
        return fail(err, ERR_INVALID, "\"%.*s\" switches hooks off; remove it", STR_ARG(line));
    const bool defines_state = (table.len == 0 && str_is_among(name, "hooks hooks.state")) ||
                               (str_is(table, "[hooks]") && str_is(name, "state"));
    return (!defines_state && str_find(name, key) == name.len) ||
           fail(err, ERR_INVALID, "it has \"%.*s\" as an inline table; write it as a [table]",
                STR_ARG(name));
}

/* Codex skips a hook unless its config.toml has the hash of that very hook, under its place. */
static bool add_trust(struct arena *arena, struct str settings_path, size_t index,
                      struct entry entry, struct str *text, struct error *err)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(text->len + ENTRY_BYTES);
    struct str identity, key, header;
    if (!arena_printf(arena, &identity, err,
                      "{\"event_name\":\"pre_tool_use\",\"hooks\":[{\"async\":false,\"command\":%s,"
                      "\"timeout\":%" PRId64 ",\"type\":\"command\"}]}",
                      entry.command.ptr, entry.timeout) ||
        !arena_printf(arena, &key, err, "%s:pre_tool_use:%zu:0", settings_path.ptr, index))
        return false;
    json_put_string(&out, NULL, key);
    if (!buf_finish(&out, &header, err) ||
        !arena_printf(arena, &header, err, "[hooks.state.%s]", header.ptr))
        return false;
    buf_clear(&out);

    const char *line_end = str_has(*text, '\r') ? "\r\n" : "\n";
    const struct digest hash = digest_of(identity);
    bool is_written = false;
    for (struct str rest = *text, table = {0}; rest.len > 0;) {
        const struct str whole = str_slice(rest, 0, str_find(rest, STR("\n")) + 1);
        const struct str line = str_trim(whole);
        rest = str_skip(rest, whole.len);
        if (str_starts(line, STR("[")))
            table = str_starts(line, header) ? header
                                             : str_slice(line, 0, str_find(line, STR("]")) + 1);
        const bool is_own = str_equal(table, header);
        if (!is_own && !check_toml_line(line, table, key, err))
            return false;
        if (is_own && !is_written)
            buf_printf(&out, "%s%strusted_hash = \"sha256:%s\"%s", header.ptr, line_end, hash.hex,
                       line_end);
        else if (!is_own || line.len == 0 || line.ptr[0] == '#')
            buf_add(&out, whole);
        is_written = is_written || is_own;
    }
    if (!is_written)
        buf_printf(&out, "%s%s%strusted_hash = \"sha256:%s\"%s", text->len > 0 ? line_end : "",
                   header.ptr, line_end, hash.hex, line_end);
    return arena_copy_buf(arena, &out, text, err);
}

bool hook_settings_add(struct arena *arena, const struct hook_agent *agent, struct str program,
                       struct str folder, struct hook_files *files, struct error *err)
{
    struct entry entry;
    struct str path;
    size_t index = 0;
    if (!make_entry(arena, agent, program, files, &entry, err) ||
        !arena_printf(arena, &path, err, "%.*s/%s", STR_ARG(folder), agent->settings_file))
        return false;
    if (!add_entry(arena, agent->event, entry, &files->settings, &index, err))
        return fail_context(err, "%s", path.ptr);
    return !agent->trust_file || add_trust(arena, path, index, entry, &files->trust, err) ||
           fail_context(err, "%.*s/%s", STR_ARG(folder), agent->trust_file);
}
