#include "warden/request/raw_message.h"
#include "common/text.h"
#include "warden/runtime/alert.h"

#define START_BYTES (4 * KIB)

static void put_bytes(struct buf *out, struct str bytes)
{
    if (text_is_utf8(bytes)) {
        json_put_string(out, "body", bytes);
        return;
    }
    json_put_raw(out, "body_base64", STR("\""));
    digest_add_base64(out, bytes);
    buf_add_byte(out, '"');
}

size_t raw_message_stored_size(const struct raw_message *arrival)
{
    return arrival->body.len <= REQUEST_MAX_BYTES ? arrival->body.len : START_BYTES;
}

void raw_message_omit_body(struct raw_message *arrival)
{
    arrival->omitted = arrival->body.len;
    arrival->body = STR("");
}

void raw_message_put_members(struct buf *out, const struct raw_message *arrival)
{
    json_put_raw(out, "source", arrival->source);
    json_put_optional(out, TRACE_HEADER, str_from(arrival->trace.text));
    if (arrival->omitted)
        json_put_int(out, "bytes", (int64_t)arrival->omitted);
    if (arrival->body.len <= REQUEST_MAX_BYTES) {
        put_bytes(out, arrival->body);
        return;
    }
    json_put_int(out, "bytes", (int64_t)arrival->body.len);
    json_put_text(out, "sha256", digest_of(arrival->body).hex);
    put_bytes(out, text_prefix(arrival->body, START_BYTES));
}

bool raw_message_record(struct txn *txn, const char *kind, struct audit_subject subject,
                        const struct raw_message *arrival, struct str reason, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_optional(&payload, "reason", reason);
    raw_message_put_members(&payload, arrival);
    json_close(&payload, '}');
    return audit_add(txn, kind, subject, &payload, err);
}

bool raw_message_forged(struct txn *txn, const struct raw_message *arrival,
                        struct audit_subject subject, struct str reason, struct error *err)
{
    const struct alert alert = {
        .kind = "forgery", .subject = subject, .reason = reason, .source = arrival->source};
    return raw_message_record(txn, "message.forged", alert.subject, arrival, reason, err) &&
           alert_raise(txn, &alert, err);
}
