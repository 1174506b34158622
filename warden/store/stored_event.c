#include "warden/store/stored_event.h"
#include "warden/store/sql.h"

struct stored_event stored_event_read(const struct rows *rows, size_t row)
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
