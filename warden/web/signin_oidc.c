/* Signing in through the OpenID provider: the way there, and the way back.
 *
 * Nothing is stored on the way there, so any warden can finish what another began. `state` says
 * what was begun. Its tag, the nonce and PKCE's verifier are digests of that and of the visitor's
 * cookie, so all three are of use to that browser alone.
 */
#include "common/log.h"
#include "common/urlencode.h"
#include "warden/oidc/account.h"
#include "warden/oidc/provider.h"
#include "warden/store/signins.h"
#include "warden/web/handlers.h"
#include "warden/web/session.h"
#include "warden/web/signin.h"

#include <inttypes.h>
#include <sys/param.h>

#define FLOW_LIFE_MS (15 * MINUTE_MS)
enum { NEXT_MAX_BYTES = 256 };

struct attempt {
    struct provider_flow flow;
    struct digest tag;
    int64_t started_at;
    struct str next;
};

/* `terms` is "RANDOM.STARTED.AGAIN.NEXT", with NEXT in hex; `state` is "TAG.TERMS". */
static void derive_secrets(struct attempt *attempt, struct str cookie, struct str terms)
{
    attempt->tag = DIGEST_OF_LINES(STR("warden-oidc-state-v1"), cookie, terms);
    attempt->flow.nonce = DIGEST_OF_LINES(STR("warden-oidc-nonce-v1"), cookie, terms);
    attempt->flow.verifier = DIGEST_OF_LINES(STR("warden-oidc-pkce-v1"), cookie, terms);
}

static bool write_state(struct exchange *x, struct attempt *attempt, struct str *out,
                        struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
    struct str cookie = {0}, terms = {0};
    buf_printf(&text, "%.32s.%" PRId64 ".%d.", digest_random().hex, attempt->started_at,
               attempt->flow.asks_again);
    if (url_is_local(attempt->next) && attempt->next.len <= NEXT_MAX_BYTES)
        digest_add_hex(&text, attempt->next);
    if (!session_visitor_secret(x, &cookie, err) || !buf_finish(&text, &terms, err))
        return false;
    derive_secrets(attempt, cookie, terms);
    return arena_printf(&x->arena, out, err, "%s.%s", attempt->tag.hex, terms.ptr);
}

static bool read_state(struct exchange *x, struct attempt *attempt, struct error *err)
{
    struct str state = {0}, cookie = {0}, tag = {0}, random = {0}, started = {0}, again = {0};
    if (!exchange_query(x, "state", &state, err) || !session_visitor_secret(x, &cookie, err))
        return false;
    str_cut(state, '.', &tag, &state);
    derive_secrets(attempt, cookie, state);
    if (!digest_same_secret(tag, str_from(attempt->tag.hex)) || !str_is_name(state, ".", KIB) ||
        !str_cut(state, '.', &random, &state) || !str_cut(state, '.', &started, &state) ||
        !str_cut(state, '.', &again, &state) || !str_to_int(started, &attempt->started_at))
        return fail(err, ERR_INVALID, "it was not begun in this browser, or cookies are off");
    attempt->flow.asks_again = str_is(again, "1");
    CLEANUP(buf_release) struct buf next = buf_with_limit(KIB);
    digest_add_unhexed(&next, state);
    return arena_copy_buf(&x->arena, &next, &attempt->next, err);
}

static bool refuse(struct exchange *x, const struct attempt *attempt, const struct error *why,
                   struct error *err)
{
    struct str text = {0};
    if (why->kind != ERR_INVALID) {
        log_error("single sign-on: %s", why->text);
        return signin_refuse(x, MHD_HTTP_SERVICE_UNAVAILABLE,
                             "Single sign-on does not work now; the warden's log says why.",
                             attempt->next, err);
    }
    return arena_printf(&x->arena, &text, err, "The sign-in failed: %s.", why->text) &&
           signin_refuse(x, MHD_HTTP_FORBIDDEN, text.ptr, attempt->next, err);
}

static bool refuse_if_off(struct exchange *x, struct error *err)
{
    return signin_refuse(x, MHD_HTTP_NOT_FOUND, "Single sign-on is not set up.", STR(""), err);
}

bool signin_oidc_start(struct exchange *x, struct error *err)
{
    struct attempt attempt = {.started_at = clock_now()};
    struct provider provider = {0};
    struct str again = {0}, state = {0}, url = {0};
    struct error why = {0};
    if (!x->service->oidc)
        return refuse_if_off(x, err);
    if (!exchange_query(x, "next", &attempt.next, err) || !exchange_query(x, "again", &again, err))
        return false;
    attempt.flow.asks_again = again.len;
    if (!provider_discover(&x->arena, x->service->oidc, &provider, &why))
        return refuse(x, &attempt, &why, err);
    if (!write_state(x, &attempt, &state, err) ||
        !provider_signin_url(&x->arena, &provider, &attempt.flow, state, &url, err))
        return false;
    exchange_reply(x, MHD_HTTP_SEE_OTHER, MEDIA_HTML);
    return exchange_add_header(x, "Location", err, "%s", url.ptr);
}

static bool read_code(struct exchange *x, const struct attempt *attempt, struct str *code,
                      struct error *err)
{
    struct str issuer = {0}, error = {0};
    if (!exchange_query(x, "code", code, err) || !exchange_query(x, "iss", &issuer, err) ||
        !exchange_query(x, "error", &error, err))
        return false;
    if (attempt->started_at < clock_now() - FLOW_LIFE_MS)
        return fail(err, ERR_INVALID, "it took more than a quarter of an hour");
    if (issuer.ptr && !str_equal(issuer, x->service->oidc->issuer))
        return fail(err, ERR_INVALID, "the answer is from another provider");
    return (code->len && !error.ptr) ||
           fail(err, ERR_INVALID, "the provider said %s",
                str_is_name(error, "_", 64) ? error.ptr : "nothing that warden understands");
}

static bool ask_provider(struct exchange *x, const struct attempt *attempt, struct str code,
                         struct claims *claims, struct error *err)
{
    struct provider provider = {0};
    return provider_discover(&x->arena, x->service->oidc, &provider, err) &&
           provider_redeem(&x->arena, &provider, &attempt->flow, code, claims, err) &&
           (!attempt->flow.asks_again ||
            claims->token.signed_in_at >= attempt->started_at - ID_TOKEN_SKEW_MS ||
            fail(err, ERR_INVALID, "the provider does not confirm that it asked you afresh"));
}

/* Sets *refusal, or makes the reply. `claims` is NULL if the provider's answer was refused. */
static bool admit(struct exchange *x, const struct attempt *attempt, const struct claims *claims,
                  struct error *refusal, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct rules *rules = NULL;
    struct signin_window uses = {0};
    struct account *account = NULL;
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err) ||
        !txn_begin(x->service->store, &txn, err) ||
        (claims &&
         !signins_count(&txn, str_from(attempt->flow.verifier.hex), 2 * FLOW_LIFE_MS, &uses, err)))
        return false;
    if (uses.attempts > 1)
        error_set(refusal, ERR_INVALID, "the ID token has been used already");
    else if (claims && !oidc_account_follow(&txn, x->service->oidc, claims, rules_groups(rules),
                                            &account, refusal, err))
        return false;
    if (claims && !refusal->text[0])
        return signin_finish(x, &txn, account, "oidc", MIN(claims->token.signed_in_at, txn.now),
                             attempt->next, err);
    if (claims)
        error_set(refusal, ERR_INVALID, "%s (your subject is %s)", refusal->text,
                  claims->token.subject.ptr);
    log_warning("single sign-on: refused: %s", refusal->text);
    return signin_audit_refusal(x, &txn, account, "oidc", err) && txn_commit(&txn, err);
}

bool signin_oidc_return(struct exchange *x, struct error *err)
{
    struct attempt attempt = {0};
    struct claims claims = {0};
    struct str code = {0};
    struct error why = {0}, refusal = {0};
    if (!x->service->oidc)
        return refuse_if_off(x, err);
    if (!read_state(x, &attempt, &why) || !read_code(x, &attempt, &code, &why))
        return refuse(x, &attempt, &why, err);

    /* A reload, or the back button. A provider that sees a code twice may end what it gave. */
    bool is_done = false;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !signins_has(&txn, str_from(attempt.flow.verifier.hex), &is_done, err) ||
        !txn_commit(&txn, err) || (is_done && !session_identify(x, err)))
        return false;
    if (is_done)
        return x->account ? exchange_redirect(x, attempt.next, err)
                          : refuse(x, &attempt, &(struct error){ERR_INVALID, "it is used up"}, err);

    const bool has_claims = ask_provider(x, &attempt, code, &claims, &why);
    if (!has_claims && why.kind != ERR_INVALID)
        return refuse(x, &attempt, &why, err);
    if (!has_claims)
        refusal = why;
    return admit(x, &attempt, has_claims ? &claims : NULL, &refusal, err) &&
           (x->reply.status || refuse(x, &attempt, &refusal, err));
}
