/* api_client - call a warden's approvals API, by the settings `url`, `token` and `tls.ca`.
 *
 * A call is a GET, or a POST if there is a body. Any answer but 200 is an error.
 */
#pragma once
#include "common/config.h"
#include "common/json.h"

#define API_CLIENT_ARENA_BYTES (512 * MIB)

/* With any token. A warden's 404 also sets *is_missing, and one that is in trouble is ERR_RETRY. */
MUST_CHECK bool api_client_send(const struct config *config, const char *token, struct arena *arena,
                                const char *path, struct str body, const struct json **out,
                                bool *is_missing, struct error *err);
/* With the setting `token`. */
MUST_CHECK bool api_client_call(const struct config *config, struct arena *arena,
                                const struct buf *path, struct str body, const struct json **out,
                                bool *is_missing, struct error *err);
/* `verb` is empty, or starts with a slash. `id` may be anything that was typed. */
MUST_CHECK bool api_client_on_request(const struct config *config, struct arena *arena,
                                      struct str id, const char *verb, struct str body,
                                      const struct json **out, struct error *err);
