/* sender - publish one agent's requests, in batches and in order.
 *
 * Nothing is judged here. What is malformed goes out as it is, so that the warden answers it.
 */
#pragma once
#include "common/sign.h"
#include "warden/cli/submit/result_reader.h"

/* Well over what a warden accepts, and under what a broker does. */
#define SENDER_LINE_BYTES (900 * KIB)
enum { SENDER_BATCH = 256 };

struct sender {
    struct str agent;
    const struct sign_key *key; /* NULL for an agent with a topic of its own */
    struct kafka_name topic;
    struct kafka_producer *producer;
    struct result_reader *reader; /* NULL: print each request's id instead */

    /* The rest is the module's, and starts zeroed. */
    struct arena arena;
    struct kafka_message messages[SENDER_BATCH];
    struct str ids[SENDER_BATCH];
    size_t count;
};

/* With a key, adds the request_id and issued_at that an object lacks, and signs. A request that
 * repeats the id of one still awaited first waits for that one's final result. */
MUST_CHECK bool sender_add(struct sender *sender, struct str body, struct error *err);
MUST_CHECK bool sender_flush(struct sender *sender, struct error *err);
void sender_release(struct sender *sender); /* the producer and the reader too */
