#include "warden/web/session.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/urlencode.h"
#include "warden/request/approval.h"
#include "warden/web/auth.h"
#include "warden/web/form.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

#include <string.h>

#define SESSION_LIFE_MS (12 * HOUR_MS)

enum cookie { COOKIE_SESSION, COOKIE_VISITOR, COOKIE_NOTE };

/* Browsers let no neighbouring host set a cookie whose name starts with __Host-. */
static const char *cookie_name(const struct exchange *x, enum cookie cookie)
{
    static const char *const names[] = {
        [COOKIE_SESSION] = "__Host-warden_session",
        [COOKIE_VISITOR] = "__Host-warden_visitor",
        [COOKIE_NOTE] = "__Host-warden_note",
    };
    return names[cookie] + (exchange_is_https(x) ? 0 : strlen("__Host-"));
}

static struct str cookie_value(const struct exchange *x, enum cookie cookie)
{
    return exchange_cookie(x, cookie_name(x, cookie));
}

/* Lax, because people come by links in chat messages. An empty value removes the cookie. */
static bool set_cookie(struct exchange *x, enum cookie cookie, struct str value, struct error *err)
{
    return exchange_add_header(
        x, "Set-Cookie", err, "%s=%.*s; Path=/; Max-Age=%d; HttpOnly; SameSite=Lax%s",
        cookie_name(x, cookie), STR_ARG(value), value.len ? (int)(SESSION_LIFE_MS / SECOND_MS) : 0,
        exchange_is_https(x) ? "; Secure" : "");
}

/* The first half is that of `nonce`, and the second a digest of that half and the cookie. */
static struct digest csrf_of(struct str nonce, struct str cookie)
{
    nonce = str_slice(nonce, 0, DIGEST_BYTES);
    struct digest csrf = DIGEST_OF_LINES(STR("warden-csrf-v2"), nonce, cookie);
    if (nonce.len == DIGEST_BYTES)
        memcpy(csrf.hex, nonce.ptr, nonce.len);
    return csrf;
}

struct digest session_csrf(const struct exchange *x)
{
    return csrf_of(str_from(digest_random().hex), x->form_secret);
}

/* Cookies are shared between the ports of a host, so the token alone would trust all of them. */
static bool comes_from_elsewhere(const struct exchange *x)
{
    const struct str site = exchange_header(x, "Sec-Fetch-Site");
    if (site.ptr)
        return !str_is(site, "same-origin");
    const struct str origin = exchange_header(x, "Origin");
    struct str scheme = {0}, host = {0};
    str_cut(origin, ':', &scheme, &host);
    const bool is_this_host =
        str_starts(host, STR("//")) && str_equal(str_skip(host, 2), exchange_header(x, "Host"));
    return origin.ptr && !is_this_host && !exchange_is_own_origin(x, origin);
}

/* The page that a form with a note is on: that of a request, or the inbox. */
static struct str page_of_form(const struct exchange *x)
{
    const char *slash = memrchr(x->path.ptr, '/', x->path.len);
    return str_starts(x->path, STR("/requests/"))
               ? str_slice(x->path, 0, (size_t)(slash - x->path.ptr))
               : STR("/");
}

static bool refuse_foreign_form(struct exchange *x, struct str secret, struct error *err)
{
    struct str sent = {0};
    x->form_secret = secret;
    if (!exchange_form(x, "csrf", &sent, err))
        return false;
    if (secret.len && digest_same_secret(sent, str_from(csrf_of(sent, secret).hex)) &&
        !comes_from_elsewhere(x))
        return true;
    return page_message(x, MHD_HTTP_FORBIDDEN, "Nothing was done",
                        "The form was too old, or did not come from this site. Open the page "
                        "afresh, with cookies allowed.",
                        page_of_form(x), err);
}

bool session_visitor_secret(struct exchange *x, struct str *out, struct error *err)
{
    *out = cookie_value(x, COOKIE_VISITOR);
    return out->len || (arena_copy(&x->arena, str_from(digest_random().hex), out, err) &&
                        set_cookie(x, COOKIE_VISITOR, *out, err));
}

/* A header that comes twice holds a comma, and so is no account's name. */
static bool read_sso_name(struct exchange *x, struct error *err)
{
    const char *header = config_text(x->service->config, "sso_header");
    CLEANUP(buf_release) struct buf room = buf_with_limit(EXCHANGE_HEADER_BYTES);
    return !header || arena_copy(&x->arena, str_trim(exchange_proxy_header(x, header, &room)),
                                 &x->sso_name, err);
}

bool session_identify(struct exchange *x, struct error *err)
{
    if (!read_sso_name(x, err))
        return false;
    if (x->sso_name.len == 0) {
        x->form_secret = cookie_value(x, COOKIE_SESSION);
        return auth_by_token(x, TOKEN_BROWSER, x->form_secret, err);
    }
    struct str visitor = {0};
    return auth_by_name(x, x->sso_name, err) &&
           (!x->account || (session_visitor_secret(x, &visitor, err) &&
                            arena_printf(&x->arena, &x->form_secret, err, "%.*s\n%.*s",
                                         STR_ARG(x->account->name), STR_ARG(visitor))));
}

static bool refuse_unknown_name(struct exchange *x, struct error *err)
{
    struct str text = {0};
    return arena_printf(&x->arena, &text, err,
                        "You are signed in as \"%.*s\", and warden has no enabled account of that "
                        "name. An operator can add one with `warden user add`.",
                        STR_ARG(x->sso_name)) &&
           page_message(x, MHD_HTTP_FORBIDDEN, "No account", text.ptr, STR(""), err);
}

static bool send_to_signin(struct exchange *x, struct error *err)
{
    CLEANUP(buf_release) struct buf target = buf_with_limit(4 * KIB);
    buf_add_text(&target, "/signin");
    if (url_is_local(x->target) && !str_is(x->target, "/") && x->target.len < 256) {
        buf_add_text(&target, "?next=");
        url_add_encoded(&target, x->target);
    }
    struct str text = {0};
    return buf_finish(&target, &text, err) && exchange_redirect(x, text, err);
}

bool session_guard(struct exchange *x, struct error *err)
{
    const bool reads = strcmp(x->method, "GET") == 0 || strcmp(x->method, "HEAD") == 0;
    if (!session_identify(x, err))
        return false;
    if (x->account)
        return reads || refuse_foreign_form(x, x->form_secret, err);
    if (x->sso_name.len)
        return refuse_unknown_name(x, err);
    if (reads)
        return send_to_signin(x, err);
    return str_is(x->path, "/signout") ? exchange_redirect(x, STR("/signin"), err)
                                       : signin_ask_again(x, page_of_form(x), err);
}

static bool was_accepted(const struct exchange *x)
{
    for (size_t i = 0; i < x->reply.header_count; i++)
        if (strcmp(x->reply.headers[i].name, "Location") == 0)
            return !str_starts(x->reply.headers[i].value, STR("/signin"));
    return false;
}

static bool drop_note(struct exchange *x, struct error *err)
{
    return !cookie_value(x, COOKIE_NOTE).len || set_cookie(x, COOKIE_NOTE, STR(""), err);
}

/* The cookie has the digests of an account's name and of a page, and the note, parted by dots. */
static bool has_note_of(const struct exchange *x, struct str account, struct str *rest)
{
    struct str owner = {0};
    str_cut(cookie_value(x, COOKIE_NOTE), '.', &owner, rest);
    return str_is(owner, digest_of(account).hex);
}

bool session_keep_note(struct exchange *x, struct error *err)
{
    struct str note = {0}, typist = {0}, value = {0};
    if (!exchange_form_text(x, "note", &note, err) || !exchange_form(x, "typist", &typist, err))
        return false;
    if (!note.ptr || x->reply.status == MHD_HTTP_OK || comes_from_elsewhere(x))
        return true;
    if (note.len == 0 || was_accepted(x))
        return drop_note(x, err);
    CLEANUP(buf_release) struct buf text = buf_with_limit(4 * KIB);
    buf_printf(&text, "%s.%s.", digest_of(typist).hex, digest_of(page_of_form(x)).hex);
    digest_add_base64(&text, text_prefix(note, APPROVAL_NOTE_BYTES));
    return buf_finish(&text, &value, err) && set_cookie(x, COOKIE_NOTE, value, err);
}

bool session_typed_note(struct exchange *x, struct str page, struct str *out, struct error *err)
{
    struct str kept_for = {0}, encoded = {0};
    CLEANUP(buf_release) struct buf note = buf_with_limit(EXCHANGE_HEADER_BYTES);
    if (!exchange_form_text(x, "note", out, err))
        return false;
    return out->ptr || !has_note_of(x, x->account->name, &encoded) ||
           !str_cut(encoded, '.', &kept_for, &encoded) || !str_is(kept_for, digest_of(page).hex) ||
           !digest_decode_base64(encoded, &note) || arena_copy_buf(&x->arena, &note, out, err);
}

bool session_signed_in_at(const struct exchange *x, int64_t *out, struct error *err)
{
    *out = 0;
    CLEANUP(txn_end) struct txn txn = {0};
    return x->sso_name.len || (txn_begin_snapshot(x->service->store, &txn, err) &&
                               tokens_get_proved(&txn, cookie_value(x, COOKIE_SESSION), out, err) &&
                               txn_commit(&txn, err));
}

static bool drop_token(struct exchange *x, struct txn *txn, struct error *err)
{
    struct str account = {0};
    return tokens_use_up(txn, TOKEN_BROWSER, cookie_value(x, COOKIE_SESSION), &account, err);
}

bool session_start(struct exchange *x, struct txn *txn, struct str account, int64_t proved_at,
                   struct error *err)
{
    struct str token = {0};
    return drop_token(x, txn, err) &&
           tokens_issue(txn, TOKEN_BROWSER, account, SESSION_LIFE_MS, &token, err) &&
           tokens_set_proved(txn, token, proved_at, err) &&
           set_cookie(x, COOKIE_SESSION, token, err) &&
           (has_note_of(x, account, &(struct str){0}) || drop_note(x, err));
}

bool session_end(struct exchange *x, struct txn *txn, struct error *err)
{
    return drop_token(x, txn, err) && set_cookie(x, COOKIE_SESSION, STR(""), err) &&
           drop_note(x, err);
}

bool session_visitor_guard(struct exchange *x, struct error *err)
{
    return refuse_foreign_form(x, cookie_value(x, COOKIE_VISITOR), err);
}

bool session_repeat_link(struct exchange *x, struct error *err)
{
    x->form_secret = cookie_value(x, COOKIE_VISITOR);
    return form_repeat_link(x, err);
}

bool session_visitor_csrf(struct exchange *x, struct digest *out, struct error *err)
{
    struct str secret = {0};
    if (!session_visitor_secret(x, &secret, err))
        return false;
    *out = csrf_of(str_from(digest_random().hex), secret);
    return true;
}
