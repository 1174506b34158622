#include "warden/notify/slack/approval_message.h"
#include "common/clock.h"
#include "warden/model/change_set.h"
#include "warden/notify/slack/blocks.h"
#include "warden/notify/summary.h"
#include "warden/policy/sources/origin.h"
#include "warden/present/changes_view.h"
#include "warden/present/describe_rows.h"
#include "warden/request/redact.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Slack folds long text away, and refuses messages of some 12,000 characters. */
enum { ACTION_ROOM = 2500, ACTION_LINES = 40, ACTION_JSON_BYTES = 7000 };
enum { LINE_ROOM = 400, RULES_SHOWN = 4, ORIGINS_SHOWN = 2 };
enum { FILES_SHOWN = 5, FILES_ROOM = 2000 }; /* the first is for each group */

static enum text_lines lines_of(const struct fact *fact)
{
    return fact->lines ? TEXT_KEEP_LINES : TEXT_ONE_LINE;
}

static void put_facts(struct doc out, const char *prefix, const struct facts *facts)
{
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        CLEANUP(buf_release) struct buf label = buf_with_limit(BLOCKS_BYTES);
        buf_add_text(&label, prefix);
        buf_add(&label, fact->label);
        blocks_quote(out, doc_built(out, &label), fact->remark, fact->text, lines_of(fact),
                     BLOCKS_WHOLE);
    }
}

static void put_sandbox(struct doc out, const struct facts *facts)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(BLOCKS_BYTES);
    for (size_t i = 0; i < facts->count; i++) {
        buf_printf(&text, "%s%.*s: ", i ? " · " : "", STR_ARG(facts->items[i].label));
        text_add_visible(&text, facts->items[i].text, lines_of(&facts->items[i]));
    }
    if (facts->count)
        blocks_quote(out, STR("Sandbox"), STR(""), doc_built(out, &text), TEXT_KEEP_LINES,
                     BLOCKS_WHOLE);
}

static void put_action(struct doc out, const struct description *description)
{
    put_facts(out, "", &description->run);
    put_facts(out, "Parameter ", &description->parameters);
    put_sandbox(out, &description->sandbox);
}

static bool fits(const struct description *description)
{
    const struct facts parts[] = {description->run, description->parameters, description->sandbox};
    size_t width = 0, lines = 0;
    for (const struct facts *part = parts; part < parts + ARRAY_LEN(parts); part++)
        for (const struct fact *fact = part->items; fact < part->items + part->count; fact++) {
            width +=
                blocks_width(fact->label, TEXT_ONE_LINE) + blocks_width(fact->text, lines_of(fact));
            lines++;
            for (size_t i = 0; fact->lines && i < fact->text.len; i++)
                lines += fact->text.ptr[i] == '\n';
            if (width > ACTION_ROOM || lines > ACTION_LINES)
                return false;
        }
    CLEANUP(doc_release) struct doc trial = doc_new_array(BLOCKS_BYTES);
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_JSON_BYTES + strlen("[]"));
    put_action(trial, description);
    doc_write(trial, &json);
    return json.state == BUF_OK;
}

/* False if that is not all of the list. */
static bool write_files(struct buf *out, const struct changes_description *changes)
{
    bool is_whole = true;
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++) {
        const struct change_group *group = &changes->groups[i];
        if (group->count == 0 || !group->can_be_omitted)
            continue;
        buf_printf(out, "%s\n", group->heading);
        describe_change_group(out, group, "  ", FILES_SHOWN);
        is_whole = is_whole && group->count <= FILES_SHOWN;
    }
    return is_whole && out->state == BUF_OK && out->len <= FILES_ROOM;
}

static void put_changes(struct doc out, const struct approval_message *approval)
{
    blocks_line(out, approval->applies ? STR("Changes") : STR("Runs with these changes in place"),
                approval->changes->summary, LINE_ROOM);
    CLEANUP(buf_release) struct buf files = buf_with_limit(16 * MIB);
    write_files(&files, approval->changes);
    if (files.len && !approval->is_masked)
        blocks_quote(out, STR("Files"), STR(""), doc_built(out, &files), TEXT_KEEP_LINES,
                     FILES_ROOM);
}

static bool shows_all_changes(const struct changes_description *changes)
{
    CLEANUP(buf_release) struct buf files = buf_with_limit(FILES_ROOM);
    return !changes->has_content && write_files(&files, changes);
}

static bool load_rows(struct arena *arena, const struct json *changes, struct approval_message *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf tables = buf_with_limit(16 * MIB);
    JSON_EACH (item, json_get(changes, "tables")) {
        struct table_description table;
        if (!describe_table(arena, item, &table, err))
            return false;
        text_add_visible(&tables, table.name, TEXT_ONE_LINE);
        buf_printf(&tables, ": %.*s%s", STR_ARG(table.counts), item->next ? "\n" : "");
    }
    return describe_rows_briefly(arena, changes, &out->rows, err) &&
           arena_copy_buf(arena, &tables, &out->tables, err);
}

static bool load_changes(struct txn *txn, struct approval_message *out, struct error *err)
{
    const struct json *changes = NULL;
    if (!changes_load(txn, out->row, &changes, err))
        return false;
    out->changes_digest = json_get_string(changes, "digest");
    if (change_set_is_of_rows(changes))
        return load_rows(&txn->arena, changes, out, err);
    if (change_set_is_empty(changes))
        return true;
    out->changes = ARENA_NEW(&txn->arena, struct changes_description, 1, err);
    return out->changes && describe_changes(&txn->arena, changes, out->changes, err);
}

bool approval_message_load(struct txn *txn, struct str id, struct approval_message *out,
                           struct error *err)
{
    *out = (struct approval_message){0};
    if (!requests_get_current(txn, id, ROW_READ, &out->row, err))
        return false;
    if (!out->row || out->row->prompt.len == 0 || out->row->action.len == 0) { /* or pruned */
        out->row = NULL;
        return true;
    }
    const struct json *action = NULL;
    if (!request_parse(&txn->arena, out->row->body, &out->request, err) ||
        !redact_row(txn, out->row, &out->request, NULL, &out->is_masked, err) ||
        !json_parse(&txn->arena, out->row->action, JSON_MESSAGE_DEPTH, &action, err) ||
        !origin_parse(&txn->arena, out->row->origin, &out->origin, err) ||
        !describe_action(&txn->arena, action, &out->description, err) ||
        !describe_briefly(&txn->arena, action, &out->brief, err))
        return false;
    out->fits = fits(&out->description);
    out->applies = change_set_is_applied_by(action);
    return load_changes(txn, out, err) && quorum_load(txn, out->row, &out->quorum, err);
}

const char *approval_message_needs_page(const struct approval_message *approval)
{
    for (size_t i = 0; i < approval->quorum.count; i++)
        if (approval->quorum.lines[i].need.web_only)
            return "This request can be approved only on the web page.";
    if (approval->row->preview_changed)
        return approval->changes || approval->rows.len
                   ? "What it would do has changed, so it can be approved only on the web page."
                   : "Its preview has changed, so it can be approved only on the web page.";
    if (approval->is_masked)
        return "This action has sensitive values, which are masked here. Approve it on the web "
               "page.";
    if ((approval->changes && !shows_all_changes(approval->changes)) ||
        blocks_width(approval->tables, TEXT_KEEP_LINES) > FILES_ROOM)
        return "Its changes cannot be shown whole here, so it can be approved only on the web "
               "page.";
    return approval->fits
               ? NULL
               : "This action is too long to show whole, so it can be approved only on the "
                 "web page.";
}

static void add_names(struct buf *out, const char *before, struct str_list names)
{
    for (size_t i = 0; i < names.count; i++)
        buf_printf(out, "%s%.*s", i ? ", " : before, STR_ARG(names.items[i]));
}

static void put_progress(struct doc out, const struct approval_message *approval, int64_t now)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(BLOCKS_BYTES);
    if (approval->row->status != STATUS_PENDING) {
        add_names(&text, "", approval->row->decided_by);
        if (text.len)
            blocks_line(out, STR("Decided by"), (struct str){text.ptr, text.len}, LINE_ROOM);
        return;
    }
    for (size_t i = 0; i < approval->quorum.count; i++) {
        const struct quorum_line *line = &approval->quorum.lines[i];
        buf_printf(&text, "%s%zu of %" PRId64 "%s%.*s", i ? "; " : "", line->approvers.count,
                   line->need.count, line->need.group.len ? " from the group " : "",
                   STR_ARG(line->need.group));
        add_names(&text, ": ", line->approvers);
    }
    blocks_line(out, STR("Approvals"), (struct str){text.ptr, text.len}, LINE_ROOM);

    const int64_t seconds = MAX((approval->row->due_at - now + SECOND_MS / 2) / SECOND_MS, 1);
    buf_clear(&text);
    buf_printf(&text, "%s when this was written; until %.10s %.8s UTC",
               clock_format_span(seconds * SECOND_MS).text,
               clock_format(approval->row->due_at).text,
               &clock_format(approval->row->due_at).text[11]);
    blocks_line(out, STR("Time left"), (struct str){text.ptr, text.len}, LINE_ROOM);
}

static void put_button(struct doc out, const struct request_row *row, const char *action,
                       const char *label, const char *style)
{
    const struct doc button = blocks_element(out, NULL, "button");
    doc_text(button, "action_id", action);
    doc_printf(button, "value", "%.*s:%.*s", STR_ARG(row->prompt), STR_ARG(row->digest));
    doc_text(button, "style", style);
    doc_text(blocks_element(button, "text", "plain_text"), "text", label);
}

static void put_origin(struct doc out, const struct json *told)
{
    static const char *const lists[] = {"origin", "sources"};
    if (json_get(told, "task"))
        blocks_quote(out, STR("Task"), STR("what the user asked for"),
                     json_get_string(told, "task"), TEXT_ONE_LINE, LINE_ROOM);
    for (size_t i = 0, shown = 0; i < ARRAY_LEN(lists); i++) {
        JSON_EACH (item, json_get(told, lists[i])) {
            if (shown++ >= ORIGINS_SHOWN)
                return;
            CLEANUP(buf_release) struct buf text = buf_with_limit(BLOCKS_BYTES);
            origin_describe(&text, item);
            blocks_quote(out, STR("Origin"), STR("where it was seen"),
                         (struct str){text.ptr, text.len}, TEXT_ONE_LINE, LINE_ROOM);
        }
    }
}

static void put_request(struct doc out, const struct approval_message *approval)
{
    const struct facts *run = &approval->description.run;
    const bool has_command = approval->fits && run->count && str_is(run->items[0].label, "Command");
    blocks_line(out, has_command ? STR("Tool") : STR("Command"), approval->row->tool_name,
                LINE_ROOM);
    if (approval->changes)
        put_changes(out, approval);
    if (approval->rows.len)
        blocks_line(out, STR("In its trial"), approval->rows, LINE_ROOM);
    if (approval->tables.len && !approval->is_masked)
        blocks_quote(out, STR("Tables"), STR("their rows are on the page"), approval->tables,
                     TEXT_KEEP_LINES, FILES_ROOM);
    if (approval->fits)
        put_action(out, &approval->description);
    else
        blocks_quote(out, STR("The start of the action"), STR("the rest is not shown"),
                     approval->brief, TEXT_ONE_LINE, LINE_ROOM);
    for (size_t i = 0; i < MIN(approval->quorum.count, RULES_SHOWN); i++) {
        const struct approval_need *need = &approval->quorum.lines[i].need;
        CLEANUP(buf_release) struct buf text = buf_with_limit(BLOCKS_BYTES);
        buf_printf(&text, "%.*s (rule %.*s)",
                   STR_ARG(need->reason.len ? text_prefix(need->reason, 2 * KIB)
                                            : STR("A person has to decide.")),
                   STR_ARG(need->rule));
        blocks_line(out, STR("Reason"), (struct str){text.ptr, text.len}, LINE_ROOM);
    }
    put_origin(out, approval->origin);
    blocks_claims(out, approval->request.justification, approval->request.source_log_line);
}

void approval_message_put(struct doc message, const struct slack *slack,
                          const struct approval_message *approval, int64_t now, bool bare)
{
    const bool offers_vote = !bare && approval->row->status == STATUS_PENDING;
    const char *needs_page = approval_message_needs_page(approval);
    const struct blocks blocks = blocks_begin(message, summary_headline(approval->row->status));
    blocks_line(blocks.text, STR("Agent"), approval->row->agent, LINE_ROOM);
    if (!bare) {
        put_request(blocks.text, approval);
        put_progress(blocks.text, approval, now);
    }
    if (offers_vote && needs_page)
        blocks_line(blocks.text, STR("Note"), str_from(needs_page), LINE_ROOM);
    blocks_link(blocks.text, "Open the request", slack->page_url, approval->row->id);
    if (!offers_vote || !slack_takes_clicks(slack))
        return;
    const struct doc buttons = blocks_container(blocks.list, "actions");
    if (!needs_page)
        put_button(buttons, approval->row, APPROVAL_MESSAGE_APPROVE, "Approve", "primary");
    put_button(buttons, approval->row, APPROVAL_MESSAGE_DENY, "Deny", "danger");
}
