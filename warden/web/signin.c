/* Signing in, by password or by link, and out. */
#include "warden/web/signin.h"
#include "common/clock.h"
#include "common/urlencode.h"
#include "warden/oidc/settings.h"
#include "warden/store/audit.h"
#include "warden/store/signins.h"
#include "warden/store/tokens.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/password.h"
#include "warden/web/session.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#define WINDOW_MS (15 * MINUTE_MS)
enum {
    ATTEMPTS_PER_WINDOW = 10,
    ATTEMPTS_PER_ADDRESS = 50, /* an office shares one */
    HASHES_AT_ONCE = 2,        /* each takes 64 MiB and a core */
    SLOT_WAIT_MS = 5000,
};

static atomic_int hashing;

static bool take_hash_slot(void)
{
    const int64_t end = clock_monotonic_ms() + SLOT_WAIT_MS;
    while (++hashing > HASHES_AT_ONCE) {
        hashing--;
        if (clock_monotonic_ms() > end)
            return false;
        clock_sleep(20);
    }
    return true;
}

static void free_hash_slot(const bool *taken)
{
    if (*taken)
        hashing--;
}

static bool audit_signin(const struct exchange *x, struct txn *txn, const char *kind,
                         struct str account, const char *by, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_optional(&payload, "by", str_from(by));
    json_put_text(&payload, "address", exchange_peer(x).address);
    json_close(&payload, '}');
    return audit_add(txn, kind, (struct audit_subject){.actor = account}, &payload, err);
}

/* What a sign-in form holds. */
struct form {
    struct str next, name, token;
    const char *problem;
};

/* The link leads to `url`, since the cookie has to be of the host that the provider returns to. */
static void put_ways(const struct exchange *x, struct doc data, struct str next)
{
    doc_bool(data, "takes_passwords", config_flag(x->service->config, "passwords"));
    if (!x->service->oidc)
        return;
    CLEANUP(buf_release) struct buf link = buf_with_limit(EXCHANGE_HEADER_BYTES);
    struct str text = x->service->oidc->start_url;
    struct error err = {0};
    buf_printf(&link, "%s?%snext=", text.ptr, x->account ? "again=1&" : "");
    url_add_encoded(&link, next);
    doc_string(data, "oidc_link",
               buf_finish(&link, &text, &err) ? text : x->service->oidc->start_url);
}

static bool send_form(struct exchange *x, unsigned status, const char *page, struct form form,
                      struct error *err)
{
    struct digest csrf = {0};
    if (!session_visitor_csrf(x, &csrf, err))
        return false;
    CLEANUP(doc_release) struct doc data = page_begin(x, "Sign in");
    doc_text(data, "visitor_csrf", csrf.hex);
    doc_optional(data, "next", form.next);
    doc_optional(data, "account", form.name);
    doc_optional(data, "token", form.token);
    doc_optional(data, "problem", str_from(form.problem));
    put_ways(x, data, form.next);
    return page_send(x, status, page, data, err);
}

bool signin_refuse(struct exchange *x, unsigned status, const char *problem, struct str next,
                   struct error *err)
{
    return send_form(x, status, "signin", (struct form){.next = next, .problem = problem}, err);
}

bool signin_finish(struct exchange *x, struct txn *txn, const struct account *account,
                   const char *by, int64_t proved_at, struct str next, struct error *err)
{
    return session_start(x, txn, account->name, proved_at, err) &&
           audit_signin(x, txn, "signin.succeeded", account->name, by, err) &&
           txn_commit(txn, err) && exchange_redirect(x, next, err);
}

bool signin_form(struct exchange *x, struct error *err)
{
    struct form form = {0};
    struct str again = {0};
    if (!exchange_query(x, "next", &form.next, err) || !exchange_query(x, "again", &again, err) ||
        !session_identify(x, err))
        return false;
    if (x->account && (!again.len || x->sso_name.len))
        return exchange_redirect(x, form.next, err);
    if (x->account)
        form.name = x->account->name;
    return send_form(x, MHD_HTTP_OK, "signin", form, err);
}

bool signin_audit_refusal(const struct exchange *x, struct txn *txn, const struct account *account,
                          const char *by, struct error *err)
{
    const struct str name = account ? account->name : STR("");
    struct str key = {0};
    struct signin_window window = {0};
    return arena_printf(&txn->arena, &key, err, "(refused %s %s)", by ?: "", name.ptr) &&
           signins_count(txn, key, WINDOW_MS, &window, err) &&
           (window.attempts > 1 || audit_signin(x, txn, "signin.failed", name, by, err));
}

bool signin_ask_again(struct exchange *x, struct str next, struct error *err)
{
    const struct form form = {.next = next,
                              .problem = "You were no longer signed in, so that click did nothing. "
                                         "Sign in, and try again. A note that you typed is kept."};
    return send_form(x, MHD_HTTP_FORBIDDEN, "signin", form, err);
}

/* Strangers can cause these, so a window adds at most two events for an account, and one for all
 * unknown names together. */
static bool audit_failure(const struct exchange *x, struct txn *txn, const struct account *account,
                          int64_t attempts, struct error *err)
{
    if (!account)
        return signin_audit_refusal(x, txn, NULL, NULL, err);
    if (attempts == 1)
        return audit_signin(x, txn, "signin.failed", account->name, NULL, err);
    return attempts < ATTEMPTS_PER_WINDOW ||
           audit_signin(x, txn, "signin.throttled", account->name, NULL, err);
}

static bool refuse_for_now(struct exchange *x, struct form form, int64_t wait_ms,
                           const char *problem, struct error *err)
{
    form.problem = problem;
    return exchange_add_header(x, "Retry-After", err, "%" PRId64, wait_ms / SECOND_MS + 1) &&
           send_form(x, MHD_HTTP_TOO_MANY_REQUESTS, "signin", form, err);
}

/* No account's name has a space. */
struct address_key {
    char text[INET6_ADDRSTRLEN + 8];
};

static struct address_key address_key(const struct exchange *x)
{
    const struct peer peer = exchange_peer(x);
    struct address_key key;
    snprintf(key.text, sizeof key.text, "from %s", peer_origin(&peer).address);
    return key;
}

/* An address that is over its limit gets the reply, and uses up no name's attempts. */
static bool throttle_address(struct exchange *x, struct form form, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct signin_window window = {0};
    if (!txn_begin(x->service->store, &txn, err) ||
        !signins_count(&txn, str_from(address_key(x).text), WINDOW_MS, &window, err) ||
        (window.attempts == ATTEMPTS_PER_ADDRESS + 1 &&
         !audit_signin(x, &txn, "signin.throttled", STR(""), NULL, err)) ||
        !txn_commit(&txn, err))
        return false;
    return window.attempts <= ATTEMPTS_PER_ADDRESS ||
           refuse_for_now(x, form, window.ends_at - txn.now,
                          "There were too many attempts from this address. Wait a quarter of an "
                          "hour, or ask an operator for a sign-in link.",
                          err);
}

/* `matched` is the hash that the password fitted, or empty. It may have been replaced since. */
static bool finish_attempt(struct exchange *x, struct form form, struct str matched,
                           int64_t attempts, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct account *account = NULL;
    if (!txn_begin(x->service->store, &txn, err) || !accounts_lock(&txn, form.name, &account, err))
        return false;
    if (matched.len && account && !account->disabled && str_equal(account->password_hash, matched))
        return signins_forget(&txn, form.name, err) &&
               signins_take_back(&txn, str_from(address_key(x).text), err) &&
               signin_finish(x, &txn, account, "password", txn.now, form.next, err);
    form.problem = "The name or the password is wrong.";
    return audit_failure(x, &txn, account, attempts, err) && txn_commit(&txn, err) &&
           send_form(x, MHD_HTTP_FORBIDDEN, "signin", form, err);
}

bool signin_by_password(struct exchange *x, struct error *err)
{
    struct form form = {0};
    struct str password = {0};
    if (!exchange_form(x, "next", &form.next, err) || !exchange_form(x, "name", &form.name, err) ||
        !exchange_form(x, "password", &password, err))
        return false;
    if (!config_flag(x->service->config, "passwords"))
        return signin_refuse(x, MHD_HTTP_FORBIDDEN, "Passwords are switched off.", form.next, err);
    form.name = str_trim(form.name); /* phones add a space */
    if (!accounts_is_name(form.name))
        form.name = STR("");

    if (!throttle_address(x, form, err))
        return false;
    if (x->reply.status)
        return true;

    CLEANUP(free_hash_slot) const bool has_slot = take_hash_slot();
    if (!has_slot)
        return refuse_for_now(x, form, SLOT_WAIT_MS, "Too many are signing in. Try again.", err);

    /* Counted before it is tried, so that attempts at the same moment cannot pass the limit. */
    CLEANUP(txn_end) struct txn txn = {0};
    struct signin_window window = {0};
    struct account *account = NULL;
    if (!txn_begin(x->service->store, &txn, err) || !accounts_get(&txn, form.name, &account, err) ||
        !signins_count(&txn, form.name, WINDOW_MS, &window, err) || !txn_commit(&txn, err))
        return false;
    if (window.attempts > ATTEMPTS_PER_WINDOW)
        return refuse_for_now(x, form, window.ends_at - txn.now,
                              "There were too many attempts under this name. Wait a quarter of an "
                              "hour, or ask an operator for a sign-in link.",
                              err);

    const struct str hash = account ? account->password_hash : STR("");
    return finish_attempt(x, form, password_matches(hash, password) ? hash : STR(""),
                          window.attempts, err);
}

static bool refuse_link(struct exchange *x, struct form form, struct error *err)
{
    return signin_refuse(
        x, MHD_HTTP_FORBIDDEN,
        "That link has been used, or has expired. Sign in another way, or ask for a new link.",
        form.next, err);
}

/* Chat and mail programs fetch links to preview them, so only the button uses one up. */
bool signin_link_form(struct exchange *x, struct error *err)
{
    struct form form = {0};
    CLEANUP(txn_end) struct txn txn = {0};
    if (!exchange_query(x, "token", &form.token, err) ||
        !exchange_query(x, "next", &form.next, err) || !session_identify(x, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !tokens_check(&txn, TOKEN_LINK, form.token, &form.name, err) || !txn_commit(&txn, err))
        return false;
    if (form.name.len)
        return send_form(x, MHD_HTTP_OK, "signin_link", form, err);
    if (x->account)
        return exchange_redirect(x, form.next, err);
    return session_repeat_link(x, err) && (x->reply.status || refuse_link(x, form, err));
}

bool signin_by_link(struct exchange *x, struct error *err)
{
    struct form form = {0};
    struct account *account = NULL;
    CLEANUP(txn_end) struct txn txn = {0};
    /* The account before the token: `warden user` locks them in that order. */
    if (!exchange_form(x, "token", &form.token, err) ||
        !exchange_form(x, "next", &form.next, err) || !txn_begin(x->service->store, &txn, err) ||
        !tokens_check(&txn, TOKEN_LINK, form.token, &form.name, err) ||
        !accounts_lock(&txn, form.name, &account, err) ||
        !tokens_use_up(&txn, TOKEN_LINK, form.token, &form.name, err))
        return false;
    if (form.name.len && accounts_may_enter(account, txn.now))
        return signin_finish(x, &txn, account, "link", txn.now, form.next, err);
    return refuse_link(x, form, err);
}

bool signin_out(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(x->service->store, &txn, err) && session_end(x, &txn, err) &&
           audit_signin(x, &txn, "signin.ended", x->account->name, NULL, err) &&
           txn_commit(&txn, err) && exchange_redirect(x, STR("/signin"), err);
}
