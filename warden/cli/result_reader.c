#include "warden/cli/result_reader.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/model/result.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { ASK_MS = 10000, POLL_MS = 20, SILENCE_MS = 15000 };

#define IDS_BYTES (2048 * MIB)
#define RESULT_ARENA_BYTES (128 * MIB)

/* An id under which a request may be answered. */
struct name {
    struct str id;
    struct name *twin; /* the request's other id, or this one */
};

struct result_reader {
    rd_kafka_t *consumer;
    int64_t deadline;
    pthread_t listener;
    bool listening;
    atomic_bool closing;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t polled;
    struct arena arena;
    void *open; /* a search tree of names */
    size_t open_count;
    bool heard, refused;
};

static int compare_names(const void *a, const void *b)
{
    return str_compare(((const struct name *)a)->id, ((const struct name *)b)->id);
}

static struct name *find_open(const struct result_reader *reader, struct str id)
{
    struct name **found = tfind(&(struct name){.id = id}, &reader->open, compare_names);
    return found ? *found : NULL;
}

static void print_result(const struct json *result)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(RESULT_ARENA_BYTES);
    json_put_value(&line, NULL, result);
    struct error err = {0};
    struct str text;
    if (buf_finish(&line, &text, &err)) {
        puts(text.ptr);
        fflush(stdout);
    } else {
        log_error("%s", err.text);
        program_fail();
    }
}

static void take_result(struct result_reader *reader, struct str body)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RESULT_ARENA_BYTES);
    const struct json *result = NULL;
    struct error ignored;
    enum status status = STATUS_DENIED;
    if (!json_parse(&arena, body, JSON_MESSAGE_DEPTH, &result, &ignored))
        return;
    const struct name *name = find_open(reader, json_get_string(result, "request_id"));
    if (!name)
        return;
    print_result(result);
    reader->heard = true;
    /* A status from a newer warden is final, and no success. */
    const bool known = status_from_name(json_get_string(result, "status"), &status);
    if (known && !status_is_final(status))
        return;
    reader->refused |= !known || (status != STATUS_ALLOWED && status != STATUS_SUCCEEDED);
    tdelete(name, &reader->open, compare_names);
    tdelete(name->twin, &reader->open, compare_names);
    reader->open_count--;
}

static void *listen_for_results(void *argument)
{
    struct result_reader *reader = argument;
    while (!reader->closing) {
        CLEANUP(rd_kafka_message_destroyp)
        rd_kafka_message_t *message = kafka_poll(reader->consumer, POLL_MS);
        pthread_mutex_lock(&reader->lock);
        if (message)
            take_result(reader, kafka_body(message));
        pthread_cond_signal(&reader->polled);
        pthread_mutex_unlock(&reader->lock);
    }
    return NULL;
}

bool result_reader_new(const struct config *config, struct str agent, int64_t deadline,
                       struct result_reader **out, struct error *err)
{
    CLEANUP(result_reader_freep) struct result_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail(err, ERR_RETRY, "out of memory");
    reader->deadline = deadline;
    reader->arena = arena_with_limit(IDS_BYTES);
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->polled, NULL);

    /* The group is never joined, but librdkafka looks it up, so it is one that the ACLs allow. */
    CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *ends = NULL;
    struct str group;
    if (!arena_printf(&reader->arena, &group, err, "%s.submit",
                      kafka_name(config, "agents", agent).text) ||
        !kafka_consumer_new(config, group.ptr, &reader->consumer, err) ||
        !kafka_find_ends(reader->consumer, kafka_name(config, "results", agent).text, ASK_MS, &ends,
                         err))
        return false;
    const rd_kafka_resp_err_t code = rd_kafka_assign(reader->consumer, ends);
    if (code)
        return fail(err, ERR_INTERNAL, "cannot read the results: %s", rd_kafka_err2str(code));
    reader->listening = pthread_create(&reader->listener, NULL, listen_for_results, reader) == 0;
    if (!reader->listening)
        return fail(err, ERR_RETRY, "cannot start a thread");
    *out = TAKE(reader);
    return true;
}

static void leave_to_arena(void *name)
{
    (void)name;
}

void result_reader_free(struct result_reader *reader)
{
    reader->closing = true;
    if (reader->listening)
        pthread_join(reader->listener, NULL);
    kafka_consumer_freep(&reader->consumer);
    tdestroy(reader->open, leave_to_arena);
    arena_release(&reader->arena);
    free(reader);
}

static bool await(struct result_reader *reader, const struct kafka_message *sent, struct str own_id,
                  struct error *err)
{
    const struct derived_id derived = result_derive_id(str_from(sent->topic), sent->partition,
                                                       sent->offset, sent->time_ms, sent->body);
    const struct str ids[] = {str_from(derived.text), own_id};
    const size_t count = own_id.len ? 2 : 1;
    struct name *names = ARENA_NEW(&reader->arena, struct name, count, err);
    for (size_t i = 0; names && i < count; i++) {
        names[i].twin = &names[count - 1 - i];
        if (!arena_copy(&reader->arena, ids[i], &names[i].id, err))
            return false;
        if (!tsearch(&names[i], &reader->open, compare_names))
            return fail(err, ERR_RETRY, "out of memory");
    }
    reader->open_count++;
    return names;
}

bool result_reader_send(struct result_reader *reader, struct kafka_producer *producer,
                        struct kafka_message *messages, const struct str *ids, size_t count,
                        struct error *err)
{
    /* A result can overtake the broker's receipt, from which the derived id follows. */
    pthread_mutex_lock(&reader->lock);
    bool ok = kafka_send(producer, messages, count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = await(reader, &messages[i], ids[i], err);
    pthread_mutex_unlock(&reader->lock);
    return ok;
}

bool result_reader_is_open(struct result_reader *reader, struct str id)
{
    pthread_mutex_lock(&reader->lock);
    const bool open = find_open(reader, id);
    pthread_mutex_unlock(&reader->lock);
    return open;
}

bool result_reader_wait(struct result_reader *reader, struct str id, struct error *err)
{
    const int64_t hint_at = clock_monotonic_ms() + SILENCE_MS;
    bool open = false;
    pthread_mutex_lock(&reader->lock);
    while ((open = id.len ? find_open(reader, id) != NULL : reader->open_count > 0) &&
           clock_monotonic_ms() < reader->deadline && !program_stopping()) {
        pthread_cond_wait(&reader->polled, &reader->lock);
        if (!reader->heard && clock_monotonic_ms() > hint_at) {
            log_info("no result yet. If no job is running, check that a warden and an executor "
                     "are, and look for a forgery in `warden audit list`");
            reader->heard = true;
        }
    }
    const size_t count = reader->open_count;
    pthread_mutex_unlock(&reader->lock);
    return !open || fail(err, ERR_RETRY, "gave up waiting: %zu %s no final result, and may yet run",
                         count, count == 1 ? "request has" : "requests have");
}

bool result_reader_all_done(struct result_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    const bool done = !reader->refused;
    pthread_mutex_unlock(&reader->lock);
    return done;
}
