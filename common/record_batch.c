#include "common/record_batch.h"

/* A length is a varint: seven bits to a byte, lowest first, with the sign in the very lowest. */
static bool take_length(struct str *rest, size_t *length)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < rest->len && i < 5; i++) {
        const unsigned char byte = (unsigned char)rest->ptr[i];
        bits |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *rest = str_skip(*rest, i + 1);
            *length = bits >> 1;
            return !(bits & 1);
        }
    }
    return false;
}

static void add_with_length(struct buf *out, struct str bytes)
{
    size_t bits = bytes.len << 1;
    for (; bits >= 0x80; bits >>= 7)
        buf_add_byte(out, (char)(bits | 0x80));
    buf_add_byte(out, (char)bits);
    buf_add(out, bytes);
}

bool record_batch_count(struct str records, size_t *count)
{
    for (*count = 0; records.len; ++*count) {
        size_t length = 0;
        if (!take_length(&records, &length) || length > records.len)
            return false;
        records = str_skip(records, length);
    }
    return *count > 0;
}

void record_batch_add(struct buf *out, struct str key, struct str value)
{
    CLEANUP(buf_release) struct buf record = buf_with_limit(out->limit);
    buf_add(&record, STR("\0\0\0")); /* attributes, and the distances in time and offset */
    add_with_length(&record, key);
    add_with_length(&record, value);
    buf_add_byte(&record, 0); /* headers */
    if (record.state == BUF_OK)
        add_with_length(out, (struct str){record.ptr, record.len});
    else
        out->state = record.state;
}
