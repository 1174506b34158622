#include "warden/cli/local/changes.h"

#include "warden/model/change_set.h"
#include "warden/present/changes_view.h"

bool local_changes_list(struct child_executor *executor, const struct decision *decision,
                        bool is_repeat, struct arena *arena, struct local_changes *out,
                        struct result *result, struct error *err)
{
    const struct str list = decision->changes_trial->json, request_id = result->request_id;
    const struct json *action = NULL, *report = NULL;
    struct result settled = {0};
    bool ends = false;
    if (!json_parse(arena, decision->action.json, JSON_MESSAGE_DEPTH, &action, err) ||
        !child_executor_start(executor, arena, err) ||
        !child_executor_run(executor, STR("list"), list, arena, &report, err) ||
        !change_set_settle(arena, action, report, &settled, &ends, err) ||
        (!ends &&
         !(changes_view_make(arena, change_set_of(report), is_repeat, STR(""), &out->shown, err) &&
           change_set_write_binding(arena, list, json_get_string(report, "findings"), STR(""),
                                    &out->binding, err)))) {
        error_add_context(err, "%s", change_set_not_listed(action));
        settled = (struct result){.status = STATUS_FAILED, .reason = str_from(err->text)};
        ends = true;
    }
    if (ends) {
        *result = settled;
        result->request_id = request_id;
    }
    return !ends;
}
