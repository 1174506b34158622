#include "warden/authoring/task_pattern.h"

#include "warden/policy/sources/from.h"
#include "warden/policy/sources/sources.h"
#include "warden/policy/types/sql.h"

enum { PARAMETERS_MAX = 64 };

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration; a ref is not followed
static bool is_aim(const struct parameter *declared)
{
    const struct type *type = declared->type;
    for (size_t i = 0; i < declared->field_names.count; i++)
        if (is_aim(&declared->fields[i]))
            return true;
    return type == &type_email || type == &type_url || type == &type_path ||
           declared->holds_union || (declared->items && is_aim(declared->items));
}

bool task_pattern_find(const struct tool *tool, const struct scope *scope, struct str parameters,
                       struct str task, struct task_pattern *out, struct error *err)
{
    static const struct str source = STR_INIT("task");
    *out = (struct task_pattern){0};
    const size_t count = tool->parameters.field_names.count;
    if (!task.len || count > PARAMETERS_MAX || parameter_is_open(&tool->parameters))
        return true;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    struct value_reading reading = {.arena = &arena, .scope = scope};
    struct value all = {.declared = &tool->parameters};
    const struct json *json = NULL;
    if (!json_parse(&arena, parameters, JSON_MESSAGE_DEPTH, &json, err) ||
        !value_read(&reading, json, &all, err))
        return false;
    const struct judging judging = {
        .arena = &arena, .scope = scope, .sources = &(struct sources_search){.task = task}};
    const struct test test = {.operand.names = {&source, 1}};
    struct task_pattern found = {0};
    bool names_some = false;
    for (size_t i = 0; i < count; i++) {
        const struct value *value = &all.items[i];
        const struct type *type = value->declared->type;
        bool holds = false;
        if (type == &type_command || type == &type_sql)
            return true;
        if (value->present && type != &type_boolean &&
            !from_holds(&judging, &test, value, &holds, err))
            return err->kind == ERR_INVALID;
        if (is_aim(value->declared) && value->present && !holds)
            return true;
        found.vouched |= (uint64_t)holds << i;
        found.absent |= (uint64_t)(is_aim(value->declared) && !value->present) << i;
        names_some |= holds && !(value_has_items(value) && value->count == 0);
    }
    *out = names_some ? found : *out;
    return true;
}

bool task_pattern_holds(struct task_pattern pattern, struct task_pattern request)
{
    return !(pattern.vouched & ~request.vouched) && !(pattern.absent & ~request.absent);
}

static int64_t count_held(struct task_pattern pattern, struct task_patterns requests)
{
    int64_t count = 0;
    for (size_t i = 0; i < requests.count; i++)
        count += task_pattern_holds(pattern, requests.items[i]);
    return count;
}

int64_t task_pattern_choose(struct task_patterns approved, struct task_patterns barred,
                            struct task_pattern *out)
{
    int64_t most = 0;
    for (size_t i = 0; i < approved.count; i++) {
        const int64_t held = count_held(approved.items[i], approved);
        if (held > most && count_held(approved.items[i], barred) == 0) {
            most = held;
            *out = approved.items[i];
        }
    }
    return most;
}

const char *task_pattern_condition(struct task_pattern pattern, size_t index)
{
    if (index >= PARAMETERS_MAX)
        return NULL;
    return pattern.vouched >> index & 1  ? "{from: task}"
           : pattern.absent >> index & 1 ? "{present: false}"
                                         : NULL;
}
