#include "warden/cli/api_client.h"
#include "common/http_client.h"

enum { CALL_TIMEOUT_MS = 60000 };

static bool fail_stranger(const char *url, long status, struct error *err)
{
    return fail(err, status >= 500 ? ERR_RETRY : ERR_INVALID,
                "%s answered %ld, and not as a warden does; check `url`", url, status);
}

bool api_client_send(const struct config *config, const char *token, struct arena *arena,
                     const char *path, struct str body, const struct json **out, bool *is_missing,
                     struct error *err)
{
    struct http_call call = {.ca_file = config_text(config, "tls.ca"),
                             .path = path,
                             .json = body,
                             .token = token,
                             .timeout_ms = CALL_TIMEOUT_MS};
    struct http_reply reply = {0};
    if (!config_require(config, "url", &call.base_url, err) ||
        !http_send(arena, &call, &reply, err))
        return false;

    const bool is_json = json_parse(arena, reply.body, 2 * JSON_MESSAGE_DEPTH, out, err);
    const struct str refusal = json_get_string(is_json ? *out : NULL, "error");
    *is_missing = refusal.len && reply.status == 404;
    if (refusal.len)
        return fail(err, reply.status >= 500 ? ERR_RETRY : ERR_INVALID, "%.*s", STR_ARG(refusal));
    return (reply.status == 200 && is_json) || fail_stranger(call.base_url, reply.status, err);
}

bool api_client_call(const struct config *config, struct arena *arena, const struct buf *path,
                     struct str body, const struct json **out, bool *is_missing, struct error *err)
{
    const char *url = NULL, *token = NULL;
    struct str text = {0};
    return config_require(config, "url", &url, err) &&
           config_require(config, "token", &token, err) && buf_finish(path, &text, err) &&
           api_client_send(config, token, arena, text.ptr, body, out, is_missing, err) &&
           (json_get(*out, "id") || json_get(*out, "approvals") || fail_stranger(url, 200, err));
}

bool api_client_on_request(const struct config *config, struct arena *arena, struct str id,
                           const char *verb, struct str body, const struct json **out,
                           struct error *err)
{
    if (!str_is_name(id, "_-", 128))
        return fail(err, ERR_INVALID, "\"%.*s\" is no id; see `warden approvals list`",
                    STR_ARG(id));
    CLEANUP(buf_release) struct buf path = buf_with_limit(KIB);
    buf_printf(&path, "/v1/approvals/%.*s%s", STR_ARG(id), verb);
    bool is_missing = false;
    if (api_client_call(config, arena, &path, body, out, &is_missing, err))
        return true;
    return is_missing &&
           fail(err, ERR_INVALID,
                "%s Take its id from `warden approvals list`: it is not the agent's request_id.",
                err->text);
}
