#include "executor/egress/credential_redact.h"

#include <string.h>

struct credential_redact credential_redact_of(struct str_list secrets)
{
    return (struct credential_redact){secrets, buf_with_limit(MIB)};
}

void credential_redact_release(struct credential_redact *redact)
{
    buf_wipe(&redact->held);
}

static void overwrite(struct buf *text, struct str secret)
{
    char *const end = text->ptr + text->len;
    for (char *at = text->ptr; (at = memmem(at, (size_t)(end - at), secret.ptr, secret.len));) {
        memset(at, '*', secret.len);
        at += secret.len;
    }
}

/* Events, lines and JSON values end in one of these, and so are never delayed. */
static size_t doubtful_tail(const struct buf *text, struct str secret)
{
    size_t count = 0;
    for (; count < text->len && count + 1 < secret.len; count++) {
        const char byte = text->ptr[text->len - 1 - count];
        if (str_has(STR("\r\n \"}]>"), byte) && !str_has(secret, byte))
            break;
    }
    return count;
}

void credential_redact_pass(struct credential_redact *redact, struct str bytes, bool last,
                            struct buf *out)
{
    struct buf *held = &redact->held;
    buf_add(held, bytes);
    if (held->state != BUF_OK)
        out->state = held->state;
    if (!held->len)
        return;
    size_t keep = 0;
    for (size_t i = 0; i < redact->secrets.count; i++) {
        overwrite(held, redact->secrets.items[i]);
        const size_t tail = last ? 0 : doubtful_tail(held, redact->secrets.items[i]);
        keep = tail > keep ? tail : keep;
    }
    buf_add(out, (struct str){held->ptr, held->len - keep});
    memmove(held->ptr, held->ptr + held->len - keep, keep);
    held->len = keep;
}
