#include "warden/web/request_changes.h"
#include "common/urlencode.h"
#include "warden/model/change_set.h"
#include "warden/present/describe_changes.h"
#include "warden/web/request_output.h"
#include "warden/web/request_rows.h"

enum { FILES_UNFOLDED = 20 }; /* of each group, so that no group can push another out of sight */

struct card {
    struct doc groups, diffs;
    int64_t diff_count;
    struct str_list ticked;
};

static struct doc put_item(struct doc list, const struct change_item *item, int64_t number)
{
    const struct doc out = doc_object(list, NULL);
    doc_string(out, "path", item->name);
    doc_string(out, "remark", item->remark);
    doc_int(out, "plus", item->plus);
    doc_int(out, "minus", item->minus);
    doc_int(out, "number", number);
    return out;
}

static void put_group(struct card *card, const struct change_group *group, bool is_deleted,
                      bool may_omit)
{
    const struct doc out = doc_object(card->groups, NULL);
    const struct doc first = doc_array(out, "first"), rest = doc_array(out, "rest");
    doc_text(out, "heading", group->heading);
    doc_bool(out, "stands_out", group->stands_out);
    doc_bool(out, "has_box", may_omit && group->can_be_omitted);
    doc_int(out, "count", (int64_t)group->count);
    if (group->count > FILES_UNFOLDED)
        doc_int(out, "folded", (int64_t)group->count - FILES_UNFOLDED);
    for (size_t i = 0; i < group->count; i++) {
        const struct change_item *item = &group->items[i];
        const int64_t number = item->diff.len ? ++card->diff_count : 0;
        const struct doc line = put_item(i < FILES_UNFOLDED ? first : rest, item, number);
        if (number) {
            const struct doc diff = put_item(card->diffs, item, number);
            doc_bool(diff, "is_deletion", is_deleted);
            request_output_put_diff(diff, item->diff);
        }
        if (!describe_has_name(card->ticked, item->name))
            continue;
        doc_bool(line, "ticked", true);
        if (i >= FILES_UNFOLDED)
            doc_bool(out, "unfolded", true);
    }
}

static const char *heading_of(const struct request_view *view, bool is_apply)
{
    if (!is_apply)
        return "The staged changes that the job sees";
    if (view->row->status == STATUS_SUCCEEDED)
        return "What was applied";
    return status_is_final(view->row->status) ? "What it was to apply" : "What would be applied";
}

bool request_changes_put(struct exchange *x, struct doc data, const struct request_view *view,
                         struct error *err)
{
    if (change_set_is_of_rows(view->changes))
        return request_rows_put(x, data, view, err);
    const bool is_apply = change_set_is_applied_by(view->action);
    const bool was_applied = is_apply && view->row->status == STATUS_SUCCEEDED;
    const bool waits = view->row->status == STATUS_PENDING;
    const struct json *changes = view->changes;
    if (!changes && was_applied) /* who is not shown the diffs still sees the result's list */
        changes = change_set_of(view->result);
    if (!is_apply && change_set_is_empty(changes) && !json_get_bool(changes, "changed"))
        return true;
    if (!changes)
        return true;

    struct error why = {0};
    struct changes_description description = {0};
    const struct doc out = doc_object(data, "changes_card");
    struct card card = {.groups = doc_array(out, "groups"), .diffs = doc_array(out, "diffs")};
    if (!describe_changes(&x->arena, changes, &description, err) ||
        !url_fields(&x->arena, x->body, "omit", &card.ticked, err))
        return false;
    describe_sort_names((struct str *)card.ticked.items, card.ticked.count);
    const bool may_omit =
        is_apply && waits && quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, true, &why);
    doc_bool(data, "may_omit", may_omit);
    doc_bool(data, "changes_lead", is_apply);
    doc_bool(data, "was_applied", was_applied);
    doc_text(out, "heading", heading_of(view, is_apply));
    doc_string(out, "summary", description.summary);
    doc_int(out, "plus", description.plus);
    doc_int(out, "minus", description.minus);
    doc_strings(out, "notes", (struct str_list){description.notes, description.note_count});
    const struct doc warnings = doc_array(out, "warnings");
    if (waits && json_get_bool(changes, "changed"))
        doc_text(warnings, NULL, CHANGES_HAVE_CHANGED);
    if (waits && !is_apply)
        doc_text(warnings, NULL, CHANGES_IN_PLACE);

    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++)
        if (description.groups[i].count)
            put_group(&card, &description.groups[i], i == GROUP_DELETED, may_omit);
    return true;
}
