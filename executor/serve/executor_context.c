#include "executor/serve/executor_context.h"

static struct http_call call_to(const struct executor_context *executor, const char *path,
                                int64_t timeout_ms)
{
    return (struct http_call){.base_url = executor->url,
                              .ca_file = config_text(executor->config, "tls.ca"),
                              .path = path,
                              .timeout_ms = timeout_ms};
}

bool executor_context_get(const struct executor_context *executor, const char *path,
                          int64_t timeout_ms, struct arena *arena, struct http_reply *reply,
                          struct error *err)
{
    const struct http_call call = call_to(executor, path, timeout_ms);
    return http_send(arena, &call, reply, err);
}

bool executor_context_post(const struct executor_context *executor, const char *path,
                           const char *purpose, struct str json, int64_t timeout_ms,
                           struct arena *arena, struct http_reply *reply, struct error *err)
{
    struct http_call call = call_to(executor, path, timeout_ms);
    struct signature signature;
    call.json = json;
    call.executor = str_from(executor->key.public_text);
    if (!sign_message(&executor->key, purpose, call.executor, json, &signature, err))
        return false;
    call.signature = str_from(signature.text);
    return http_send(arena, &call, reply, err);
}
