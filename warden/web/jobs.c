/* The executors' route. A claim carries its own proof, so there is no guard. */
#include "warden/dispatch/claim.h"
#include "warden/web/handlers.h"

bool jobs_claim(struct exchange *x, struct error *err)
{
    const struct executor_message message = {
        .public_key = exchange_header(x, HEADER_EXECUTOR),
        .signature = exchange_header(x, HEADER_SIGNATURE),
        .body = x->body,
    };
    struct buf *lease = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    struct signature signature = {0};
    if (claim_answer(x->service, &message, lease, &signature, err))
        return exchange_add_header(x, HEADER_SIGNATURE, str_from(signature.text), err);
    if (err->kind != ERR_INVALID)
        return false;
    exchange_json_error(x, MHD_HTTP_FORBIDDEN, err->text);
    return true;
}
