#include "executor/tools/tool.h"

static const struct tool *const tools[] = {&tool_code,    &tool_command,  &tool_file,
                                           &tool_inspect, &tool_terminal, &tool_guest_proxy};

bool tool_find(const struct json *run, const struct tool **out, struct error *err)
{
    const struct str kind = json_get_string(run, "kind");
    if (!kind.len)
        return fail(err, ERR_INVALID, "the action has no `run` with a `kind`");
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (str_is(kind, tools[i]->kind)) {
            *out = tools[i];
            return true;
        }
    return fail(err, ERR_INVALID, "this executor has no tool kind \"%.*s\"", STR_ARG(kind));
}
