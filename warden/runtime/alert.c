#include "warden/runtime/alert.h"
#include "common/clock.h"
#include "common/text.h"
#include "warden/model/mask.h"
#include "warden/store/notifications.h"
#include "warden/store/outbox.h"

/* An alert has to fit into a Kafka message, escapes included. The audit trail has the whole. */
#define ALERT_BYTES (960 * KIB)
#define CLAIM_BYTES (16 * KIB)
#define PARAMETERS_BYTES (512 * KIB)
enum { ID_DIGITS = 24 };

/* The parts of an alert that may quote the agent. They are masked before they are cut. */
struct quotes {
    struct str reason, parameters, justification, source_log_line;
};

static bool take_quotes(struct arena *arena, const struct alert *alert, struct quotes *out,
                        struct error *err)
{
    *out = (struct quotes){.reason = alert->reason};
    if (alert->request)
        *out = (struct quotes){alert->reason, alert->decision->action.parameters,
                               alert->request->justification, alert->request->source_log_line};
    const struct str sensitive = alert->subject.sensitive;
    return mask_text(arena, sensitive, &out->reason, err) &&
           mask_parameters(arena, sensitive, &out->parameters, err) &&
           mask_text(arena, sensitive, &out->justification, err) &&
           mask_text(arena, sensitive, &out->source_log_line, err);
}

static void put_request(struct buf *out, const struct alert *alert, const struct quotes *quotes)
{
    const struct request *request = alert->request;
    const struct decision *decision = alert->decision;
    json_put_string(out, "request_id", alert->request_id);
    json_put_optional(out, "session_id", request->session_id);
    json_put_text(out, "verdict", verdict_name(decision->verdict));
    json_put_optional(out, "rule", decision->rule);
    json_put_strings(out, "rules", decision->alerts);
    json_put_string(out, "tool_name", request->tool_name);

    const struct str parameters = quotes->parameters;
    if (parameters.len && parameters.len <= PARAMETERS_BYTES)
        json_put_raw(out, "parameters", parameters);
    json_put_optional(out, "justification", text_prefix(quotes->justification, CLAIM_BYTES));
    json_put_optional(out, "source_log_line", text_prefix(quotes->source_log_line, CLAIM_BYTES));
    if (parameters.len > PARAMETERS_BYTES || quotes->justification.len > CLAIM_BYTES ||
        quotes->source_log_line.len > CLAIM_BYTES)
        json_put_bool(out, "cut", true);
}

static bool notify_alert(struct txn *txn, const struct alert *alert, struct str id, struct str json,
                         struct error *err)
{
    struct notification notification = {.sink = STR(SINK_SLACK " " SINK_ALERTS),
                                        .kind = STR(NOTIFICATION_ALERT),
                                        .key = id,
                                        .payload = json};
    return arena_printf(&txn->arena, &notification.lane, err, "alert %s %.*s", alert->kind,
                        STR_ARG(alert->subject.agent)) &&
           notifications_add(txn, &notification, err);
}

bool alert_raise(struct txn *txn, const struct alert *alert, struct error *err)
{
    struct quotes quotes;
    if (!take_quotes(&txn->arena, alert, &quotes, err))
        return false;
    const struct digest random = digest_random();
    struct outbox_message message = {.topic = STR("alerts"), .key = {random.hex, ID_DIGITS}};

    CLEANUP(buf_release) struct buf text = buf_with_limit(ALERT_BYTES);
    json_open(&text, NULL, '{');
    json_put_string(&text, "alert_id", message.key);
    json_put_text(&text, "kind", alert->kind);
    json_put_text(&text, "at", clock_format(txn->now).text);
    json_put_string(&text, "reason", text_prefix(quotes.reason, CLAIM_BYTES));
    json_put_optional(&text, "agent", alert->subject.agent);
    json_put_optional(&text, "actor", alert->subject.actor);
    json_put_optional(&text, "id", alert->subject.request);
    if (alert->source.len)
        json_put_raw(&text, "source", alert->source);
    if (alert->request)
        put_request(&text, alert, &quotes);
    json_close(&text, '}');

    if (!buf_finish(&text, &message.payload, err))
        return fail_context(err, "an alert");
    outbox_add(txn, &message);
    return notify_alert(txn, alert, message.key, message.payload, err) &&
           audit_add(txn, "alert.raised", alert->subject, &text, err);
}
