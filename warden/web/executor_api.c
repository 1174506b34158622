/* The executors' routes. A claim or an offer carries its own proof, so there is no guard. */
#include "common/capabilities.h"
#include "common/clock.h"
#include "common/sign.h"
#include "warden/dispatch/claim.h"
#include "warden/dispatch/executor_auth.h"
#include "warden/web/handlers.h"

enum { MAX_LEVELS = 16, NAME_BYTES = 32 };

static struct executor_message message_of(const struct exchange *x)
{
    return (struct executor_message){
        .public_key = exchange_header(x, HEADER_EXECUTOR),
        .signature = exchange_header(x, HEADER_SIGNATURE),
        .body = x->body,
    };
}

/* Makes the reply to a message that is not sound, and passes any other error on. */
static bool refuse_invalid(struct exchange *x, const struct error *err)
{
    return err->kind == ERR_INVALID && exchange_json_error(x, MHD_HTTP_FORBIDDEN, err->text);
}

bool executor_api_claim(struct exchange *x, struct error *err)
{
    const struct executor_message message = message_of(x);
    struct buf *lease = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    struct signature signature = {0};
    if (!claim_answer(x->service, &message, lease, &signature, err))
        return refuse_invalid(x, err);
    return exchange_add_header(x, HEADER_SIGNATURE, err, "%s", signature.text);
}

static bool store_offer(struct txn *txn, const struct executor_message *message, struct error *err)
{
    struct executor_auth auth = {0};
    const struct json *offer = NULL;
    if (!executor_auth_prove(txn, SIGN_OFFER, message, &auth, err) ||
        !json_parse(&txn->arena, message->body, JSON_MESSAGE_DEPTH, &offer, err))
        return false;
    struct str names[MAX_LEVELS];
    struct str_list levels = {names, 0};
    int64_t made_at = 0;
    const struct json *list = json_get(offer, "levels");
    bool sound = json_is(list, JSON_ARRAY) && list->count <= MAX_LEVELS &&
                 json_get_int(offer, "made_at", &made_at);
    JSON_EACH (name, sound ? list : NULL) {
        sound = sound && json_is(name, JSON_STRING) && str_is_name(name->text, "_-", NAME_BYTES);
        names[levels.count++] = name->text;
    }
    if (!sound)
        return fail(err, ERR_INVALID, "an offer has `levels`, a list of names, and `made_at`");
    /* A clock that ran ahead once must not keep every later offer out. */
    const int64_t now = clock_now();
    return executors_set_levels(txn, message->public_key, levels, made_at < now ? made_at : now,
                                err) &&
           txn_commit(txn, err);
}

bool executor_api_offer(struct exchange *x, struct error *err)
{
    const struct executor_message message = message_of(x);
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(x->service->store, &txn, err))
        return false;
    if (!store_offer(&txn, &message, err))
        return refuse_invalid(x, err);
    exchange_reply_json(x, MHD_HTTP_OK);
    return true;
}
