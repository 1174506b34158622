#include "warden/policy/sources/session_terms.h"

#include "common/text.h"
#include "warden/policy/hint.h"
#include "warden/policy/names.h"

enum { TOOL_MAX_BYTES = 128, TOOLS_MAX_BYTES = 16 * KIB };

bool session_check_task(struct str task, struct error *err)
{
    if (task.len > TASK_MAX_BYTES)
        return fail(err, ERR_INVALID, "the task has %zu bytes, and the limit is %zu KiB", task.len,
                    TASK_MAX_BYTES / KIB);
    return (text_is_utf8(task) && !str_has(task, '\0')) ||
           fail(err, ERR_INVALID, "the task must be UTF-8 text, with no NUL");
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
        if (agent && !str_list_has(agent->tools, name))
            return fail(err, ERR_INVALID, "the agent has no tool %s",
                        hint_unknown(name, "tool", agent->tools).text);
        if (!names_add_once(arena, &names, name, err))
            return false;
    }
    *out = (struct session_terms){task, names_list(names)};
    return session_check_task(task, err);
}
