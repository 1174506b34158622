/* executor_context - what the threads of a serving executor share, and their calls to the warden.
 *
 * Trust:   a reply proves nothing; whoever acts on one checks its signature.
 * Threads: any. It never changes once they run.
 */
#pragma once
#include "common/http_client.h"
#include "common/kafka.h"
#include "common/sign.h"
#include "executor/runner.h"

struct executor_context {
    struct config *config;
    const char *url;
    struct sign_key key;
    struct str_list warden_keys;
    struct runner *runner;
    struct kafka_producer *producer;
    struct kafka_name outcomes;
    struct outcome_sender *outcome_sender;
};

/* A GET from the warden. The errors are those of http_send(). */
MUST_CHECK bool executor_context_get(const struct executor_context *executor, const char *path,
                                     int64_t timeout_ms, struct arena *arena,
                                     struct http_reply *reply, struct error *err);
/* A POST to the warden, which this executor signs for `purpose`. */
MUST_CHECK bool executor_context_post(const struct executor_context *executor, const char *path,
                                      const char *purpose, struct str json, int64_t timeout_ms,
                                      struct arena *arena, struct http_reply *reply,
                                      struct error *err);
