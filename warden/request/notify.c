#include "warden/request/notify.h"
#include "warden/store/notice_posts.h"
#include "warden/store/notifications.h"

/* Slack learns of a decision as of any change: its message is updated. */
#define TOLD_OF_DECISIONS SINK_REQUESTS " " SINK_EMAIL
#define TOLD_OF_WAITING SINK_SLACK " " TOLD_OF_DECISIONS

static bool any_has_group(const struct json *needs)
{
    JSON_EACH (need, needs)
        if (json_get_string(need, "group").len)
            return true;
    return false;
}

/* Lanes are by agent, so that one agent's flood does not bury what the others ask. */
static bool tell_groups(struct txn *txn, struct str sinks, const char *kind,
                        const struct request_row *row, struct error *err)
{
    const struct json *needs = NULL;
    if (!json_parse(&txn->arena, row->needs, JSON_MESSAGE_DEPTH, &needs, err))
        return false;
    JSON_EACH (need, needs) {
        struct notification notification = {.sink = sinks,
                                            .kind = str_from(kind),
                                            .key = row->prompt,
                                            .audience = json_get_string(need, "group")};
        if (!notification.audience.len && any_has_group(needs)) /* the others may not see it */
            continue;
        const struct json *first = json_first(needs);
        while (!str_equal(json_get_string(first, "group"), notification.audience))
            first = first->next;
        if (first == need &&
            !(arena_printf(&txn->arena, &notification.lane, err, "%s %.*s %.*s", kind,
                           STR_ARG(row->agent), STR_ARG(notification.audience)) &&
              notifications_add(txn, &notification, err)))
            return false;
    }
    return true;
}

bool notify_terms(struct txn *txn, const struct request_row *row, struct error *err)
{
    return tell_groups(txn, STR(TOLD_OF_WAITING), NOTIFICATION_ASK, row, err);
}

static bool is_undecided(enum status status)
{
    return status == STATUS_PENDING || status == STATUS_CHECKING;
}

bool notify_move(struct txn *txn, const struct request_row *row, enum status from,
                 struct error *err)
{
    return !row->prompt.len || !row->needs.len || row->replaced_by.len || !is_undecided(from) ||
           is_undecided(row->status) ||
           tell_groups(txn, STR(TOLD_OF_DECISIONS), NOTIFICATION_DECIDED, row, err);
}

static bool add_change(struct txn *txn, const struct request_row *row, struct error *err)
{
    struct notification notification = {
        .sink = STR(SINK_SLACK), .kind = STR(NOTIFICATION_CHANGE), .key = row->prompt};
    return arena_printf(&txn->arena, &notification.lane, err, "change %.*s",
                        STR_ARG(row->prompt)) &&
           notifications_add(txn, &notification, err);
}

bool notify_answer(struct txn *txn, const struct request_row *row, struct error *err)
{
    if (row->prompt.len == 0 || row->replaced_by.len)
        return true;
    /* A request that has taken over an older one's prompt brings its own claims. */
    if (status_is_final(row->status) || !str_equal(row->prompt, row->id))
        return add_change(txn, row, err);
    return notify_terms(txn, row, err);
}

bool notify_again(struct txn *txn, const struct request_row *row, struct error *err)
{
    /* notify_answer() queues the other of the two. */
    return notice_posts_supersede(txn, row->prompt, err) &&
           (str_equal(row->prompt, row->id) ? add_change : notify_terms)(txn, row, err);
}

bool notify_vote(struct txn *txn, const struct request_row *row, struct error *err)
{
    return status_is_final(row->status) || add_change(txn, row, err);
}

bool notify_backlog(struct txn *txn, struct str sink, struct error *err)
{
    struct request_rows rows = {0};
    if (str_is_among(sink, TOLD_OF_WAITING) && !notifications_waiting(txn, &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!tell_groups(txn, sink, NOTIFICATION_ASK, &rows.items[i], err))
            return false;
    return true;
}
