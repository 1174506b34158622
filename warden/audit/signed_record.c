#include "warden/audit/signed_record.h"

enum { LINE_DEPTH = 4 };

bool signed_record_put(struct buf *out, const struct sign_key *key, struct str record,
                       struct error *err)
{
    struct signature signature;
    if (!sign_message(key, SIGN_RECORD, str_from(key->public_text), record, &signature, err))
        return false;
    json_open(out, NULL, '{');
    json_put_text(out, "key", key->public_text);
    json_put_text(out, "signature", signature.text);
    json_put_raw(out, "record", record);
    json_close(out, '}');
    return true;
}

bool signed_record_open(struct arena *arena, struct str line, struct signed_record *out,
                        struct error *err)
{
    const struct json *whole = NULL;
    if (!json_parse(arena, line, LINE_DEPTH, &whole, err))
        return false;
    *out = (struct signed_record){.key = json_get_string(whole, "key"),
                                  .signature = json_get_string(whole, "signature"),
                                  .record = json_get(whole, "record")};
    if (!json_is(out->record, JSON_OBJECT))
        return fail(err, ERR_INVALID, "it is no signed record");
    CLEANUP(buf_release) struct buf text = buf_with_limit(SIGNED_RECORD_MAX_BYTES);
    json_put_value(&text, NULL, out->record);
    return arena_copy_buf(arena, &text, &out->text, err) &&
           sign_verify((struct str_list){&out->key, 1}, SIGN_RECORD, out->key, out->text,
                       out->signature, err);
}

void signed_record_put_end(struct buf *out, struct str chain, const struct chain_mark *end)
{
    json_open(out, NULL, '{');
    json_put_string(out, "chain", chain);
    json_put_int(out, "length", end->length);
    json_put_text(out, "head", end->head.hex);
    json_close(out, '}');
}

bool signed_record_read_end(const struct json *item, struct str *chain, struct chain_mark *end)
{
    *chain = json_get_string(item, "chain");
    end->head = chain_hash_from(json_get_string(item, "head"));
    return json_get_int(item, "length", &end->length) && end->length >= 0;
}
