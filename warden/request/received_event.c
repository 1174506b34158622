#include "warden/request/received_event.h"

bool received_event_open(struct txn *txn, struct received_event *received_event,
                         struct request_row *row, const struct raw_message *arrival,
                         struct error *err)
{
    *received_event =
        (struct received_event){.row = row, .payload = buf_with_limit(AUDIT_PAYLOAD_BYTES)};
    row->received_event = received_event;
    json_open(&received_event->payload, NULL, '{');
    json_put_string(&received_event->payload, "request_id", row->request_id);
    raw_message_put_members(&received_event->payload, arrival);
    return audit_reserve(txn, row->id, &received_event->payload, &row->first_event, err);
}

bool received_event_close(struct txn *txn, struct received_event *received_event, struct str result,
                          struct error *err)
{
    CLEANUP(buf_release) struct buf payload = received_event->payload;
    struct request_row *row = received_event->row;
    *received_event = (struct received_event){0};
    row->received_event = NULL;

    struct audit_subject subject = audit_about(row, STR(""));
    if (result.len) {
        subject.status = str_from(status_name(row->status));
        json_put_raw(&payload, "result", result);
    }
    json_close(&payload, '}');
    return audit_fill(txn, row->first_event, "request.received", subject, &payload, err);
}

bool received_event_is_open(const struct received_event *received_event)
{
    return received_event->row != NULL;
}

void received_event_release(struct received_event *received_event)
{
    buf_release(&received_event->payload);
}
