#include "warden/intake/reception.h"

bool reception_open(struct txn *txn, struct reception *reception, struct request_row *row,
                    const struct arrival *arrival, struct error *err)
{
    *reception = (struct reception){.row = row, .payload = buf_with_limit(AUDIT_PAYLOAD_BYTES)};
    row->reception = reception;
    json_open(&reception->payload, NULL, '{');
    json_put_string(&reception->payload, "request_id", row->request_id);
    arrival_put_members(&reception->payload, arrival);
    return audit_reserve(txn, &reception->place, err);
}

bool reception_close(struct txn *txn, struct reception *reception, struct str result,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf payload = reception->payload;
    struct request_row *row = reception->row;
    struct audit_place *place = reception->place;
    *reception = (struct reception){0};
    row->reception = NULL;

    struct audit_subject subject = audit_about(row, STR(""));
    if (result.len) {
        subject.status = str_from(status_name(row->status));
        json_put_raw(&payload, "result", result);
    }
    json_close(&payload, '}');
    return audit_fill(txn, place, "request.received", subject, &payload, err);
}

bool reception_is_open(const struct reception *reception)
{
    return reception->row != NULL;
}

void reception_release(struct reception *reception)
{
    buf_release(&reception->payload);
}
