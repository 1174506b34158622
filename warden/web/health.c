/* For load balancers, which ask at the address that they serve. Agents can too, so no metrics. */
#include "warden/runtime/health.h"
#include "warden/web/handlers.h"

bool health_get(struct exchange *x, struct error *err)
{
    (void)err;
    buf_add_text(exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON), HEALTH_SERVER_ALIVE);
    return true;
}

bool health_get_readiness(struct exchange *x, struct error *err)
{
    (void)err;
    x->reply.status = health_put_readiness(exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON));
    return true;
}
