#include "warden/store/stored_event.h"
#include "warden/store/cursor.h"

static struct stored_event read_event(const struct rows *rows, size_t row)
{
    struct stored_event stored = {
        .number = sql_int(rows, row, 0),
        .event = {.seq = sql_int(rows, row, 1), .at = sql_int(rows, row, 2)}};
    struct event *event = &stored.event;
    struct str *const texts[] = {&event->chain, &event->kind,      &event->request, &event->agent,
                                 &event->actor, &event->session,   &event->tool,    &event->status,
                                 &event->rule,  &event->approvers, &event->masked,  &event->payload,
                                 &event->salt,  &stored.hash};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = sql_text(rows, row, 3 + (int)i);
    return stored;
}

bool stored_event_visit(struct txn *txn, const bool *enough, stored_event_visitor *visit,
                        void *context, struct error *err)
{
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "found");
    while (cursor_next(&cursor, err)) {
        const struct stored_event event = read_event(&cursor.page, cursor.row);
        if (!visit(&event, context, err))
            return false;
        if (enough && *enough)
            return SQL(txn, NULL, err, "CLOSE found");
    }
    return !cursor.failed;
}
