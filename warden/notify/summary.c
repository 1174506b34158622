#include "warden/notify/summary.h"
#include "common/clock.h"
#include "common/digest.h"
#include "common/text.h"
#include "warden/request/approval_needs.h"

#include <inttypes.h>
#include <sys/param.h>

/* ntfy makes an attachment of a text over 4,096 bytes. */
enum { REASONS_SHOWN = 4, REASON_BYTES = 400, NAMES_SHOWN = 10, IDS_SHOWN = 1000 };

const char *summary_headline(enum status status)
{
    static const char *const headlines[STATUS_RUNNING + 1] = {
        [STATUS_PENDING] = "Approval needed",
        [STATUS_QUEUED] = "Approved",
        [STATUS_RUNNING] = "Approved",
        [STATUS_ALLOWED] = "Approved",
        [STATUS_SUCCEEDED] = "Approved, and it succeeded",
        [STATUS_FAILED] = "Approved, but it failed",
        [STATUS_UNKNOWN] = "Approved, but its outcome is unknown",
        [STATUS_REJECTED] = "Denied",
        [STATUS_DENIED] = "Denied by the rules",
        [STATUS_EXPIRED] = "Expired",
        [STATUS_CANCELLED] = "Cancelled",
    };
    return headlines[status] ?: status_name(status);
}

/* The text, and the members of the JSON's `data`. */
struct draft {
    struct buf text, data;
};

static void draft_release(struct draft *draft)
{
    buf_release(&draft->text);
    buf_release(&draft->data);
}

static void add_need(struct draft *draft, const struct approval_need *need, bool is_shown)
{
    json_open(&draft->data, NULL, '{');
    json_put_string(&draft->data, "rule", need->rule);
    json_put_optional(&draft->data, "reason", need->reason);
    json_put_optional(&draft->data, "group", need->group);
    json_put_int(&draft->data, "count", need->count);
    json_close(&draft->data, '}');
    if (!is_shown)
        return;
    buf_printf(&draft->text, "The rule %.*s needs %" PRId64 " %s%.*s%s", STR_ARG(need->rule),
               need->count, need->group.len ? "from the group " : "of the approvers",
               STR_ARG(need->group), need->reason.len ? ": " : ".");
    text_add_visible(&draft->text, str_trim(text_prefix(need->reason, REASON_BYTES)),
                     TEXT_ONE_LINE);
    buf_printf(&draft->text, "%s\n", need->reason.len > REASON_BYTES ? "..." : "");
}

static bool add_waiting(const struct fold *fold, const struct request_row *row, struct draft *draft,
                        struct error *err)
{
    struct arena *arena = &fold->txn->arena;
    const struct rules *rules = NULL;
    const struct json *needs = NULL;
    if (!active_rules_borrow(fold->attempt->service->active_rules, arena, &rules, err) ||
        !json_parse(arena, row->needs, JSON_MESSAGE_DEPTH, &needs, err))
        return false;
    buf_printf(&draft->text, "The agent %.*s asks to use %.*s.\n", STR_ARG(row->agent),
               STR_ARG(row->tool_name));
    json_open(&draft->data, "needs", '[');
    size_t count = 0;
    JSON_EACH (item, needs) {
        struct approval_need need;
        if (!approval_needs_read(arena, item, &need, err))
            return false;
        need.reason = rules_reason(rules, need.rule); /* the stored one may quote the request */
        add_need(draft, &need, count++ < REASONS_SHOWN);
    }
    json_close(&draft->data, ']');
    const struct clock_text due = clock_format(row->due_at);
    json_put_text(&draft->data, "expires_at", due.text);
    buf_printf(&draft->text, "It waits until %.10s %.8s UTC.\n", due.text, &due.text[11]);
    return true;
}

static void add_decided(const struct request_row *row, struct draft *draft)
{
    json_put_strings(&draft->data, "decided_by", row->decided_by);
    buf_printf(&draft->text, "The agent %.*s asked to use %.*s. That no longer waits.\n",
               STR_ARG(row->agent), STR_ARG(row->tool_name));
    for (size_t i = 0; i < MIN(row->decided_by.count, NAMES_SHOWN); i++)
        buf_printf(&draft->text, "%s%.*s", i ? ", " : "Decided by ",
                   STR_ARG(row->decided_by.items[i]));
    if (row->decided_by.count)
        buf_add_text(&draft->text, row->decided_by.count > NAMES_SHOWN ? " and more.\n" : ".\n");
}

static bool write_single(const struct fold *fold, const struct request_row *row, struct str site,
                         struct draft *draft, struct summary *out, struct error *err)
{
    struct arena *arena = &fold->txn->arena;
    out->prompt = row->prompt;
    json_put_string(&draft->data, "id", row->prompt);
    json_put_string(&draft->data, "tool_name", row->tool_name);
    json_put_text(&draft->data, "status", status_name(row->status));
    if (row->status != STATUS_PENDING)
        add_decided(row, draft);
    return (row->status != STATUS_PENDING || add_waiting(fold, row, draft, err)) &&
           arena_printf(arena, &out->title, err, "%s: %.*s for %.*s", summary_headline(row->status),
                        STR_ARG(row->tool_name), STR_ARG(row->agent)) &&
           arena_printf(arena, &out->url, err, "%.*s/requests/%.*s", STR_ARG(site),
                        STR_ARG(row->id));
}

static bool write_digest(const struct fold *fold, struct str agent, struct str site,
                         struct draft *draft, struct summary *out, struct error *err)
{
    const bool asks = str_is(fold->notification->kind, NOTIFICATION_ASK);
    const size_t count = fold->lane.keys.count;
    json_put_int(&draft->data, "count", (int64_t)count);
    json_put_strings(&draft->data, "ids",
                     (struct str_list){fold->lane.keys.items, MIN(count, IDS_SHOWN)});
    buf_printf(&draft->text, "Too many came to send a message for each. %s\n",
               asks ? "Those that still wait are in the inbox." : "The audit trail has them all.");
    return arena_printf(&fold->txn->arena, &out->title, err, "%s: %zu request%s of %.*s",
                        asks ? "Approval needed" : "Decided", count, count == 1 ? "" : "s",
                        STR_ARG(agent)) &&
           arena_printf(&fold->txn->arena, &out->url, err, "%.*s/%s", STR_ARG(site),
                        asks ? "" : "audit");
}

/* A digest that has grown since the last attempt is another message. */
static struct digest id_of(const struct fold *fold)
{
    const struct str_list ids = fold->lane.ids;
    return fold->is_digest
               ? DIGEST_OF_LINES(fold->lane.keys.items[0], ids.items[0], ids.items[ids.count - 1])
               : DIGEST_OF_LINES(fold->notification->key, fold->notification->id);
}

bool summary_write(const struct fold *fold, const struct request_row *row, struct str site,
                   struct summary *out, struct error *err)
{
    struct arena *arena = &fold->txn->arena;
    CLEANUP(draft_release) struct draft draft = {buf_with_limit(MIB), buf_with_limit(2 * MIB)};
    *out = (struct summary){0};
    json_open(&draft.data, NULL, '{');
    json_put_string(&draft.data, "agent", row->agent);
    json_put_optional(&draft.data, "group", fold->notification->audience);
    if (!(fold->is_digest ? write_digest(fold, row->agent, site, &draft, out, err)
                          : write_single(fold, row, site, &draft, out, err)) ||
        !arena_copy_buf(arena, &draft.text, &out->text, err) ||
        !arena_printf(arena, &out->id, err, "%.32s", id_of(fold).hex))
        return false;
    json_put_string(&draft.data, "title", out->title);
    json_put_string(&draft.data, "text", out->text);
    json_put_string(&draft.data, "url", out->url);
    json_close(&draft.data, '}');

    struct str data = {0};
    return buf_finish(&draft.data, &data, err) &&
           arena_printf(arena, &out->json, err,
                        "{\"type\":\"%s.%s\",\"timestamp\":\"%s\",\"data\":%s}",
                        fold->is_digest ? "digest" : "request",
                        str_is(fold->notification->kind, NOTIFICATION_ASK) ? "waiting" : "decided",
                        clock_format(fold->txn->now).text, data.ptr);
}
