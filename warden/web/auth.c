#include "warden/web/auth.h"

struct str auth_bearer_token(const struct exchange *x)
{
    struct str scheme = {0}, token = {0};
    str_cut(exchange_header(x, "Authorization"), ' ', &scheme, &token);
    return str_is_caseless(scheme, "Bearer") ? str_trim(token) : (struct str){0};
}

static bool load_account(struct exchange *x, struct str name, struct error *err)
{
    struct account *account = NULL;
    if (!accounts_get(&x->account_txn, name, &account, err) || !txn_commit(&x->account_txn, err))
        return false;
    if (accounts_may_enter(account, x->account_txn.now))
        x->account = account;
    return true;
}

/* Also gives back the connection of a look-up that failed, and so yields false. */
static bool clear_account(struct exchange *x)
{
    x->account = NULL;
    txn_end(&x->account_txn);
    return false;
}

bool auth_by_name(struct exchange *x, struct str name, struct error *err)
{
    clear_account(x);
    return (txn_begin_snapshot(x->service->store, &x->account_txn, err) &&
            load_account(x, name, err)) ||
           clear_account(x);
}

bool auth_by_token(struct exchange *x, enum token_kind kind, struct str token, struct error *err)
{
    clear_account(x);
    struct str name = {0};
    return token.len == 0 ||
           (txn_begin_snapshot(x->service->store, &x->account_txn, err) &&
            tokens_check(&x->account_txn, kind, token, &name, err) && load_account(x, name, err)) ||
           clear_account(x);
}

bool auth_ask_for_token(struct exchange *x, const char *text, struct error *err)
{
    exchange_json_error(x, MHD_HTTP_UNAUTHORIZED, text);
    return exchange_add_header(x, "WWW-Authenticate", err, "Bearer");
}

bool auth_api_guard(struct exchange *x, struct error *err)
{
    if (!auth_by_token(x, TOKEN_API, auth_bearer_token(x), err))
        return false;
    if (x->account)
        return true;
    return auth_ask_for_token(
        x,
        "This needs the API token of an account that is not disabled, as "
        "\"Authorization: Bearer TOKEN\". `warden user token NAME` makes one. With single sign-on, "
        "its owner also has to have signed in lately.",
        err);
}
