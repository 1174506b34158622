#include "executor/loop/station.h"

static struct http_call call_to(const struct station *station, const char *path, int64_t timeout_ms)
{
    return (struct http_call){.base_url = station->url,
                              .ca_file = config_text(station->config, "tls.ca"),
                              .path = path,
                              .timeout_ms = timeout_ms};
}

bool station_get(const struct station *station, const char *path, int64_t timeout_ms,
                 struct arena *arena, struct http_reply *reply, struct error *err)
{
    const struct http_call call = call_to(station, path, timeout_ms);
    return http_send(arena, &call, reply, err);
}

bool station_post(const struct station *station, const char *path, const char *purpose,
                  struct str json, int64_t timeout_ms, struct arena *arena,
                  struct http_reply *reply, struct error *err)
{
    struct http_call call = call_to(station, path, timeout_ms);
    struct signature signature;
    call.json = json;
    call.executor = str_from(station->key.public_text);
    if (!sign_message(&station->key, purpose, call.executor, json, &signature, err))
        return false;
    call.signature = str_from(signature.text);
    return http_send(arena, &call, reply, err);
}
