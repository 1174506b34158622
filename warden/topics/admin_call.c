#include "warden/topics/admin_call.h"

enum { ASK_MS = 15000 };
#define CALL_ARENA_BYTES (64 * MIB)

struct admin_call admin_call_new(rd_kafka_t *kafka)
{
    const struct admin_call call = {
        .arena = arena_with_limit(CALL_ARENA_BYTES),
        .queue = rd_kafka_queue_new(kafka),
        .options = rd_kafka_AdminOptions_new(kafka, RD_KAFKA_ADMIN_OP_ANY),
    };
    rd_kafka_AdminOptions_set_request_timeout(call.options, ASK_MS, NULL, 0);
    return call;
}

void admin_call_release(struct admin_call *call)
{
    rd_kafka_event_destroy(call->answer);
    rd_kafka_AdminOptions_destroy(call->options);
    rd_kafka_queue_destroy(call->queue);
    arena_release(&call->arena);
}

bool admin_call_wait(struct admin_call *call, struct error *err)
{
    call->answer = rd_kafka_queue_poll(call->queue, -1); /* a time-out is an answer too */
    const rd_kafka_resp_err_t code = rd_kafka_event_error(call->answer);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
        return fail(err, ERR_RETRY,
                    "no Kafka broker answered; check the settings kafka and kafka_properties");
    return !code || fail(err, ERR_RETRY, "Kafka: %s", rd_kafka_event_error_string(call->answer));
}
