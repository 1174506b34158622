#include "warden/policy/sources/session_terms.h"

#include "common/text.h"
#include "warden/policy/hint.h"
#include "warden/policy/names.h"

enum { TOOL_MAX_BYTES = 128, TOOLS_MAX_BYTES = 16 * KIB };

bool session_new_id(struct arena *arena, struct str *out, struct error *err)
{
    return arena_printf(arena, out, err, SESSION_PREFIX "%.24s", digest_random().hex);
}

static bool check_task(struct str task, struct error *err)
{
    if (task.len > TASK_MAX_BYTES)
        return fail(err, ERR_INVALID, "the task has %zu bytes, and the limit is %zu KiB", task.len,
                    TASK_MAX_BYTES / KIB);
    return (text_is_utf8(task) && !str_has(task, '\0')) ||
           fail(err, ERR_INVALID, "the task must be UTF-8 text, with no NUL");
}

bool session_terms_check(const struct session_terms *terms, const struct agent *agent,
                         struct error *err)
{
    for (size_t i = 0; i < terms->tools.count; i++)
        if (!str_list_has(agent->tools, terms->tools.items[i]))
            return fail(err, ERR_INVALID, "the agent has no tool %s",
                        hint_unknown(terms->tools.items[i], "tool", agent->tools).text);
    return true;
}

bool session_terms_read(struct arena *arena, const struct agent *agent, struct str task,
                        struct str tools, struct session_terms *out, struct error *err)
{
    struct names names = {0};
    if (tools.len > TOOLS_MAX_BYTES)
        return fail(err, ERR_INVALID, "the session's tools have over %d bytes", TOOLS_MAX_BYTES);
    for (bool more = tools.ptr != NULL; more;) {
        struct str name;
        more = str_cut(tools, ',', &name, &tools);
        name = str_trim(name);
        if (!str_is_name(name, "_.-", TOOL_MAX_BYTES))
            return fail(err, ERR_INVALID, "a session's tools are one or more names, as in a,b");
        if (!names_add_once(arena, &names, name, err))
            return false;
    }
    *out = (struct session_terms){task, names_list(names)};
    return check_task(task, err) && (!agent || session_terms_check(out, agent, err));
}

bool session_terms_from_json(struct arena *arena, const struct agent *agent,
                             const struct json *object, struct session_terms *out,
                             struct error *err)
{
    const struct json *task = json_get(object, "task"), *list = json_get(object, "tools");
    if (task && task->type != JSON_STRING)
        return fail(err, ERR_INVALID, "\"task\" must be a string");
    bool is_sound = !list || (list->type == JSON_ARRAY && list->count > 0);
    CLEANUP(buf_release) struct buf joined = buf_with_limit(MIB);
    JSON_EACH (name, list) {
        is_sound &= name->type == JSON_STRING;
        buf_add(&joined, name->text);
        buf_add_text(&joined, name->next ? "," : "");
    }
    struct str tools = {0};
    return (is_sound || fail(err, ERR_INVALID, "\"tools\" must be a list of one or more names")) &&
           (!list || arena_copy_buf(arena, &joined, &tools, err)) &&
           session_terms_read(arena, agent, json_get_string(object, "task"), tools, out, err);
}

void session_terms_put(struct buf *out, const struct session_terms *terms)
{
    json_put_optional(out, "task", terms->task);
    if (terms->tools.count)
        json_put_strings(out, "tools", terms->tools);
}
