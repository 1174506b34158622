#include "warden/web/signin_link.h"
#include "common/urlencode.h"
#include "warden/store/tokens.h"

bool signin_link_issue(struct txn *txn, const struct config *config, struct str account,
                       struct str request, struct str *out, struct error *err)
{
    const char *url = NULL;
    struct str token = {0};
    if (!config_require(config, "url", &url, err) ||
        !tokens_issue(txn, TOKEN_LINK, account, SIGNIN_LINK_LIFE_MS, &token, err))
        return false;

    CLEANUP(buf_wipe) struct buf link = buf_with_limit(8 * KIB);
    buf_add(&link, url_origin(str_from(url)));
    buf_add_text(&link, SIGNIN_LINK_PATH "?token=");
    url_add_encoded(&link, token);
    if (request.len) {
        buf_add_text(&link, "&next=/requests/");
        url_add_encoded(&link, request);
    }
    return arena_copy_buf(&txn->arena, &link, out, err);
}
