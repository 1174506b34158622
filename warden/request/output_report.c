#include "warden/request/output_report.h"
#include "warden/store/audit.h"

bool output_report_record(struct txn *txn, const struct request_row *row, const struct json *value,
                          struct error *err)
{
    const struct json *result = NULL;
    if (row->status == STATUS_ALLOWED &&
        !json_parse(&txn->arena, row->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    if (!json_get_bool(result, "wants_output"))
        return fail(err, ERR_INVALID, "this request's result has no \"wants_output\"");
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_open(&payload, "output", '{');
    json_put_value(&payload, "structured", value);
    json_close(&payload, '}');
    json_close(&payload, '}');
    return row->reported.len ||
           audit_add(txn, "request.reported", audit_about(row, STR("")), &payload, err);
}
