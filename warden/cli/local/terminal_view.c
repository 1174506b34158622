#include "warden/cli/local/terminal_view.h"
#include "common/text.h"
#include "warden/model/change_set.h"
#include "warden/policy/sources/origin.h"
#include "warden/present/describe.h"
#include "warden/present/describe_changes.h"
#include "warden/present/describe_rows.h"

enum { FILES_IN_SUMMARY = 5 }; /* of each group */

static void add_visible(struct buf *out, const char *before, struct str text)
{
    buf_add_text(out, before);
    text_add_visible(out, text, TEXT_ONE_LINE);
}

static void add_line(struct buf *out, const char *before, struct str text)
{
    add_visible(out, before, text);
    buf_add_byte(out, '\n');
}

/* Ends the label's line. Every line of the text is behind a bar. */
static void add_block(struct buf *out, struct str text)
{
    for (struct str line; text.len;) {
        str_cut(text, '\n', &line, &text);
        buf_add_text(out, "\n    | ");
        text_add_visible(out, line, TEXT_KEEP_LINES);
    }
    buf_add_byte(out, '\n');
}

static void add_fact(struct buf *out, const struct fact *fact)
{
    add_visible(out, "  ", fact->label);
    if (fact->remark.len) {
        add_visible(out, " (", fact->remark);
        buf_add_byte(out, ')');
    }
    if (fact->lines && str_has(fact->text, '\n'))
        add_block(out, fact->text);
    else
        add_line(out, fact->text.len ? ": " : "", fact->text);
}

void terminal_view_add_value(struct buf *out, struct str label, struct str text)
{
    if (text.len)
        add_fact(out, &(struct fact){.label = label, .text = text, .lines = true});
}

static void add_facts(struct buf *out, const char *heading, struct facts facts)
{
    if (facts.count)
        buf_printf(out, "\n%s\n", heading);
    for (size_t i = 0; i < facts.count; i++)
        add_fact(out, &facts.items[i]);
}

bool terminal_view_add_action(struct buf *out, struct arena *arena, const struct json *action,
                              struct error *err)
{
    struct description description = {0};
    if (!describe_action(arena, action, &description, err))
        return false;
    add_facts(out, "What runs", description.run);
    add_facts(out, "Parameters", description.parameters);
    add_facts(out, "What the job is granted", description.sandbox);
    return true;
}

void terminal_view_add_claims(struct buf *out, struct str justification, struct str source_log_line)
{
    if (justification.len || source_log_line.len)
        buf_add_text(out, "\nThe agent's own claims, which nobody has checked\n");
    terminal_view_add_value(out, STR("justification"), justification);
    terminal_view_add_value(out, STR("source_log_line"), source_log_line);
}

static void add_sightings(struct buf *out, const struct json *list)
{
    JSON_EACH (item, list) {
        CLEANUP(buf_release) struct buf line = buf_with_limit(TERMINAL_VIEW_BYTES);
        origin_describe(&line, item);
        add_line(out, "  ", (struct str){line.ptr, line.len});
        if (line.state != BUF_OK)
            out->state = line.state;
    }
}

void terminal_view_add_origin(struct buf *out, const struct json *told)
{
    if (json_get(told, "task"))
        buf_add_text(out, "\nWhat the user asked for\n");
    terminal_view_add_value(out, STR("task"), json_get_string(told, "task"));
    if (json_get(told, "origin") || json_get(told, "sources"))
        buf_add_text(out, "\nWhere its values were seen\n");
    add_sightings(out, json_get(told, "origin"));
    add_sightings(out, json_get(told, "sources"));
}

static void add_stream(struct buf *out, const struct json *output, const char *name)
{
    const struct str text = json_get_string(output, name);
    if (text.len) {
        buf_printf(out, "  %s", name);
        add_block(out, text);
    }
}

void terminal_view_add_preview(struct buf *out, const struct json *preview)
{
    const struct json *action = json_get(preview, "action"), *output = json_get(preview, "output");
    if (json_get_bool(preview, "changed"))
        buf_add_text(out, "\nThe preview has changed, so earlier approvals no longer count. If it "
                          "changes every time, the rule file has to say `binds: false`.\n");
    if (preview && !output)
        add_line(out, "\nThere is no preview: ", json_get_string(preview, "missing"));
    if (!output)
        return;
    add_line(out, "\nPreview, a dry run of ", json_get_string(action, "tool"));
    add_line(out, "  ", json_get_string(preview, "summary"));
    add_line(out, "  ", json_get_string(preview, "reason"));
    if (!json_get(preview, "digest"))
        buf_add_text(out, "  It binds nothing: the action goes ahead whatever has changed.\n");
    if (json_get(output, "cut"))
        buf_add_text(out, "  Its output was cut.\n");
    if (json_get(output, "masked"))
        buf_add_text(out, "  Secrets in it are hidden, where it says [masked].\n");
    if (describe_lost_characters(output))
        buf_add_text(out, "  Control characters or bad bytes in it are not shown.\n");
    add_stream(out, output, "stdout");
    add_stream(out, output, "stderr");
}

static void add_diffs(struct buf *out, const struct change_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->items[i].diff.len) {
            add_visible(out, "\n  Diff of ", group->items[i].name);
            add_block(out, group->items[i].diff);
        }
}

static void add_cells(struct buf *out, const char *before, const struct json *cells)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(TERMINAL_VIEW_BYTES);
    json_put_value(&json, NULL, cells);
    add_line(out, before, (struct str){json.ptr, json.len});
    if (json.state != BUF_OK)
        out->state = json.state;
}

static void add_sample(struct buf *out, const char *before, const struct rows_description *rows)
{
    const size_t shown = rows->count < ROWS_IN_SAMPLE ? rows->count : ROWS_IN_SAMPLE;
    for (size_t i = 0; i < shown; i++)
        add_cells(out, before, rows->items[i].cells);
    if (shown < rows->count || rows->unlisted)
        buf_printf(out, "%sand %zu more\n", before, rows->count - shown + (size_t)rows->unlisted);
}

static bool add_rows(struct buf *out, struct arena *arena, const struct json *changes,
                     enum changes_detail detail, struct error *err)
{
    struct str summary = {0};
    if (!describe_rows_briefly(arena, changes, &summary, err))
        return false;
    add_line(out, "\nIn its trial: ", summary);
    if (json_get_bool(changes, "changed"))
        buf_add_text(out, "  " ROWS_HAVE_CHANGED "\n");
    JSON_EACH (item, json_get(changes, "tables")) {
        struct table_description table;
        if (!describe_table(arena, item, &table, err))
            return false;
        add_visible(out, "  ", table.name);
        add_line(out, ": ", table.counts);
        if (detail != CHANGES_WHOLE || !table.columns)
            continue;
        add_cells(out, "    columns ", table.columns);
        add_sample(out, "    before  ", &table.before);
        add_sample(out, "    after   ", &table.after);
        if (table.varying.len)
            add_line(out, "    ", table.varying);
    }
    return true;
}

bool terminal_view_add_changes(struct buf *out, struct arena *arena, const struct json *changes,
                               const struct json *action, enum changes_detail detail,
                               struct error *err)
{
    if (change_set_is_of_rows(changes))
        return add_rows(out, arena, changes, detail, err);
    struct changes_description description = {0};
    if (change_set_is_empty(changes) && !json_get_bool(changes, "changed"))
        return true;
    if (!describe_changes(arena, changes, &description, err))
        return false;
    add_line(out, "\nStaged changes: ", description.summary);
    if (json_get_bool(changes, "changed"))
        buf_add_text(out, "  " CHANGES_HAVE_CHANGED "\n");
    if (!change_set_is_applied_by(action))
        buf_add_text(out, "  " CHANGES_IN_PLACE "\n");
    for (size_t i = 0; i < description.note_count; i++)
        add_line(out, "  ", description.notes[i]);

    const bool is_whole = detail == CHANGES_WHOLE;
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++) {
        const struct change_group *group = &description.groups[i];
        if (group->count && (is_whole || group->stands_out)) {
            buf_printf(out, "  %s\n", group->heading);
            describe_change_group(out, group, "    ", is_whole ? SIZE_MAX : FILES_IN_SUMMARY);
        }
    }
    for (size_t i = 0; is_whole && i < CHANGE_GROUP_COUNT; i++)
        add_diffs(out, &description.groups[i]);
    return true;
}

static void add_member(struct buf *out, const char *before, const struct json *object,
                       const char *key)
{
    const struct json *member = json_get(object, key);
    if (member)
        add_visible(out, before, member->text);
}

static void add_names(struct buf *out, const char *before, const struct json *names)
{
    JSON_EACH (name, names)
        add_visible(out, name == names->first ? before : ", ", name->text);
}

void terminal_view_add_needs(struct buf *out, const struct json *needs)
{
    JSON_EACH (need, needs) {
        add_member(out, "\nRule ", need, "rule");
        add_member(out, "\n  ", need, "reason");
        add_member(out, "\n  approvals needed: ", need, "count");
        add_member(out, ", from the group ", need, "group");
        buf_add_text(out, json_get_bool(need, "web_only") ? ", on the web page only" : "");
        add_names(out, "\n  approved by: ", json_get(need, "approved_by"));
        add_names(out, "\n  barred, as the agent's owner: ", json_get(need, "barred"));
        buf_add_byte(out, '\n');
    }
}

static void add_output_member(struct buf *out, const struct json *member)
{
    if (member->type == JSON_STRING) {
        terminal_view_add_value(out, member->key, member->text);
        return;
    }
    CLEANUP(buf_release) struct buf json = buf_with_limit(TERMINAL_VIEW_BYTES);
    json_put_value(&json, NULL, member);
    terminal_view_add_value(out, member->key, (struct str){json.ptr, json.len});
    if (json.state != BUF_OK)
        out->state = json.state;
}

void terminal_view_add_result(struct buf *out, const struct json *result)
{
    const struct json *decided_by = json_get(result, "decided_by");
    buf_add_text(out, result ? "\nResult\n" : "");
    terminal_view_add_value(out, STR("status"), json_get_string(result, "status"));
    terminal_view_add_value(out, STR("reason"), json_get_string(result, "reason"));
    add_names(out, "  decided by: ", decided_by);
    buf_add_text(out, json_first(decided_by) ? "\n" : "");
    JSON_EACH (member, json_get(result, "output"))
        if (!str_is(member->key, "changes")) /* `stdout` says the same */
            add_output_member(out, member);
}
