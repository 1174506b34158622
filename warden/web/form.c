#include "warden/web/form.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/urlencode.h"
#include "warden/store/form_replies.h"

#include <sodium.h>

#define KEPT_MS HOUR_MS
#define CLAIM_MS (10 * SECOND_MS)
#define SEALED_BYTES (4 * EXCHANGE_HEADER_BYTES)
enum { PAUSE_MS = 50, NONCE_BYTES = crypto_secretbox_NONCEBYTES };

struct form {
    struct digest name;
    unsigned char key[crypto_secretbox_KEYBYTES];
};

/* A token works once, whichever page it was on, so it stands for its whole form. */
static bool identify(struct exchange *x, struct str fields, struct form *out, struct error *err)
{
    struct str token = {0};
    if (!url_field(&x->arena, fields, "token", &token, err))
        return false;
    const struct digest whole =
        DIGEST_OF_LINES(STR("warden-form-v1"), str_from(digest_of(x->form_secret).hex), x->path,
                        token.len ? token : fields);
    out->name = digest_of(str_from(whole.hex));
    REQUIRE(sodium_hex2bin(out->key, sizeof out->key, whole.hex, sizeof whole.hex - 1, NULL, NULL,
                           NULL) == 0);
    return true;
}

static bool seal_headers(struct exchange *x, const struct form *form, struct str *out,
                         struct error *err)
{
    CLEANUP(buf_wipe) struct buf lines = buf_with_limit(SEALED_BYTES);
    for (size_t i = 0; i < x->reply.header_count; i++)
        buf_printf(&lines, "%s:%s\n", x->reply.headers[i].name, x->reply.headers[i].value.ptr);
    struct str plain = {0};
    if (!buf_finish(&lines, &plain, err))
        return false;
    const size_t size = NONCE_BYTES + crypto_secretbox_MACBYTES + plain.len;
    unsigned char *box = ARENA_NEW(&x->arena, unsigned char, size, err);
    if (!box)
        return false;
    randombytes_buf(box, NONCE_BYTES);
    crypto_secretbox_easy(box + NONCE_BYTES, (const unsigned char *)plain.ptr, plain.len, box,
                          form->key);
    CLEANUP(buf_release) struct buf text = buf_with_limit(2 * SEALED_BYTES);
    digest_add_base64(&text, (struct str){(const char *)box, size});
    return arena_copy_buf(&x->arena, &text, out, err);
}

static bool reply_again(struct exchange *x, const struct form *form, struct str sealed,
                        struct error *err)
{
    CLEANUP(buf_wipe) struct buf bytes = buf_with_limit(2 * SEALED_BYTES);
    const size_t overhead = NONCE_BYTES + crypto_secretbox_MACBYTES;
    const bool is_whole = digest_decode_base64(sealed, &bytes) && bytes.len >= overhead;
    unsigned char *box = (unsigned char *)bytes.ptr;
    if (!is_whole || crypto_secretbox_open_easy(box + overhead, box + NONCE_BYTES,
                                                bytes.len - NONCE_BYTES, box, form->key) != 0)
        return fail(err, ERR_INTERNAL, "the stored reply to a form is damaged");

    exchange_reply(x, MHD_HTTP_SEE_OTHER, MEDIA_HTML);
    struct str rest = {bytes.ptr + overhead, bytes.len - overhead}, line = {0};
    while (str_cut(rest, '\n', &line, &rest)) {
        struct str name = {0}, value = {0};
        str_cut(line, ':', &name, &value);
        if (!arena_copy(&x->arena, name, &name, err) ||
            !exchange_add_header(x, name.ptr, err, "%.*s", STR_ARG(value)))
            return false;
    }
    return true;
}

/* Makes the reply if the form has had one. Else *is_ours tells whether we have claimed it; with
 * NULL for that it is left unclaimed. */
static bool await_turn(struct exchange *x, const struct form *form, bool *is_ours,
                       struct error *err)
{
    const struct str name = str_from(form->name.hex);
    for (;; clock_sleep(PAUSE_MS)) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct str sealed = {0};
        if (!txn_begin(x->service->store, &txn, err) ||
            (is_ours && !form_replies_claim(&txn, name, CLAIM_MS, is_ours, err)) ||
            !form_replies_get(&txn, name, &sealed, err) || !txn_commit(&txn, err))
            return false;
        if (sealed.len)
            return reply_again(x, form, sealed, err);
        if (is_ours ? *is_ours : !sealed.ptr)
            return true;
    }
}

static bool end_claim(struct exchange *x, const struct form *form, bool keeps, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str sealed = {0};
    return (!keeps || seal_headers(x, form, &sealed, err)) &&
           txn_begin(x->service->store, &txn, err) &&
           form_replies_put(&txn, str_from(form->name.hex), sealed, keeps ? KEPT_MS : 0, err) &&
           txn_commit(&txn, err);
}

bool form_answer(struct exchange *x, handler_fn *handler, struct error *err)
{
    struct form form = {0};
    bool is_ours = false;
    if (!identify(x, x->body, &form, err) || !await_turn(x, &form, &is_ours, err))
        return false;
    if (!is_ours)
        return true;
    const bool ok = handler(x, err);
    struct error why = {0};
    if (!end_claim(x, &form, ok && x->reply.status == MHD_HTTP_SEE_OTHER, &why))
        log_warning("keeping the reply to a form: %s", why.text); /* the work is done */
    return ok;
}

bool form_repeat_link(struct exchange *x, struct error *err)
{
    struct form form = {0};
    return x->form_secret.len == 0 ||
           (identify(x, x->query, &form, err) && await_turn(x, &form, NULL, err));
}
