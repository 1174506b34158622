#include "warden/notify/slack/alert_message.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"

#include <stdio.h>
#include <sys/param.h>

enum { LINE_ROOM = 600, ACTION_ROOM = 2000, SAMPLES = 5, SAMPLE_ROOM = 250 };

static const char *title_of(const struct json *alert)
{
    const struct str kind = json_get_string(alert, "kind");
    return str_is(kind, "rule")       ? "Alert: a rule matched"
           : str_is(kind, "forgery")  ? "Alert: a forged message"
           : str_is(kind, "pin")      ? "Alert: an MCP server changed a tool"
           : str_is(kind, "freeze")   ? "Alert: an agent was frozen"
           : str_is(kind, "unusable") ? "Alert: a message was passed over"
           : str_is(kind, "restore")  ? "Alert: the database has lost commits"
           : str_is(kind, "reload")   ? "Alert: the rules may be half written"
                                      : "Alert";
}

static void put_line(struct doc out, const struct json *alert, const char *key, const char *label)
{
    const struct str text = json_get_string(alert, key);
    if (text.len)
        blocks_line(out, str_from(label), text, LINE_ROOM);
}

static void put_member(struct doc out, const struct json *value, struct str label, size_t room)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(4 * MIB);
    if (!value)
        return;
    json_put_value(&text, NULL, value);
    blocks_quote(out, label, STR(""), (struct str){text.ptr, text.len}, TEXT_ONE_LINE, room);
}

static void put_details(struct doc out, const struct json *alert)
{
    put_line(out, alert, "actor", "By");
    put_line(out, alert, "tool_name", "Command");
    put_member(out, json_get(alert, "parameters"), STR("Parameters"), ACTION_ROOM);
    put_line(out, alert, "verdict", "Verdict");
    put_member(out, json_get(alert, "rules"), STR("Rules"), LINE_ROOM);
    /* A reason may quote what the agent sent. */
    blocks_quote(out, STR("Reason"), STR(""), json_get_string(alert, "reason"), TEXT_ONE_LINE,
                 LINE_ROOM);
    put_member(out, json_get(alert, "source"), STR("Source"), LINE_ROOM);
    blocks_claims(out, json_get_string(alert, "justification"),
                  json_get_string(alert, "source_log_line"));
}

bool alert_message_put_alert(struct doc message, struct txn *txn, const struct slack *slack,
                             struct str json, bool bare, struct error *err)
{
    const struct json *alert = NULL;
    if (!json_parse(&txn->arena, json, JSON_MESSAGE_DEPTH, &alert, err))
        return false;
    const struct doc out = blocks_begin(message, title_of(alert)).text;
    put_line(out, alert, "agent", "Agent");
    if (!bare)
        put_details(out, alert);
    put_line(out, alert, "at", "Time");
    if (json_get(alert, "id"))
        blocks_link(out, "Open the request", slack->page_url, json_get_string(alert, "id"));
    return true;
}

static bool put_sample_ask(struct doc out, struct txn *txn, struct str prompt, bool first,
                           bool bare, struct error *err)
{
    struct approval_message approval = {0};
    if (!approval_message_load(txn, prompt, &approval, err))
        return false;
    if (approval.row && first)
        blocks_line(out, STR("Agent"), approval.row->agent, LINE_ROOM);
    if (approval.row && !bare)
        blocks_quote(out, approval.row->tool_name, str_from(status_name(approval.row->status)),
                     approval.brief, TEXT_ONE_LINE, SAMPLE_ROOM);
    return true;
}

static bool put_sample_alert(struct doc out, struct txn *txn, struct str id, bool first, bool bare,
                             struct error *err)
{
    struct str json = {0};
    const struct json *alert = NULL;
    if (!notifications_payload(txn, id, &json, err) ||
        !json_parse(&txn->arena, json, JSON_MESSAGE_DEPTH, &alert, err))
        return false;
    if (first) {
        put_line(out, alert, "kind", "Kind");
        put_line(out, alert, "agent", "Agent");
    }
    if (bare)
        return true;
    if (json_get(alert, "parameters"))
        put_member(out, json_get(alert, "parameters"), json_get_string(alert, "tool_name"),
                   SAMPLE_ROOM);
    else
        blocks_quote(out, json_get_string(alert, "at"), STR(""), json_get_string(alert, "reason"),
                     TEXT_ONE_LINE, SAMPLE_ROOM);
    return true;
}

bool alert_message_put_digest(struct doc message, struct txn *txn, const struct slack *slack,
                              const struct notification *notification, const struct lane *lane,
                              bool bare, struct error *err)
{
    const bool asks = str_is(notification->kind, NOTIFICATION_ASK);
    const size_t count = lane->ids.count;
    char title[80];
    snprintf(title, sizeof title, "Digest: %zu %s%s%s", count, asks ? "request" : "alert",
             count == 1 ? "" : "s", asks ? " for approval" : "");
    const struct doc out = blocks_begin(message, title).text;
    for (size_t i = 0; i < MIN(count, SAMPLES); i++)
        if (!(asks ? put_sample_ask(out, txn, lane->keys.items[i], i == 0, bare, err)
                   : put_sample_alert(out, txn, lane->ids.items[i], i == 0, bare, err)))
            return false;
    blocks_line(out, STR("Note"),
                asks ? STR("Too many came to post each one. They are decided on the web page.")
                     : STR("Too many came to post each one. `warden audit` has them all."),
                LINE_ROOM);
    blocks_link(out, "Open the inbox", slack->page_url, STR(""));
    return true;
}
