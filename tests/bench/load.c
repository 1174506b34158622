/* load - the benchmark's agent. It repeats calls under new ids and times their answers. */
#include "common/clock.h"
#include "common/digest.h"
#include "common/http_client.h"
#include "common/io.h"
#include "common/json.h"
#include "common/options.h"
#include "common/program.h"
#include "common/sign.h"
#include "tests/bench/kit.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "usage: load [--pause MICROSECONDS] [--key FILE --agent NAME] BROKERS TO FROM CALLS COUNT\n"
    "\n"
    "Each line of CALLS starts with its session_id. Without --pause, sends all requests, prints\n"
    "\"sent\" and awaits their answers. With it, sends one at a time, and prints the seconds that\n"
    "each took. Then prints the monotonic clock, and the first letter of each first status.\n"
    "With WARDEN_URL and WARDEN_TOKEN it approves each request, and times from there.\n"
    "\n"
    "Example: load --pause 2000 127.0.0.1:9092 warden.requests.a warden.results.a calls.jsonl 100";

#define CALL_START STR("{\"session_id\":\"")

enum { RUN_DIGITS = 8, CHUNK = 1000 };

struct load {
    struct str *calls; /* each from its session's name on */
    size_t call_count, count, answered;
    char *statuses;
    struct digest run; /* its first digits start every session */
    uint64_t seed;     /* of the ids */
    const char *agent;
    struct sign_key key;
    rd_kafka_t *producer, *consumer;
    rd_kafka_topic_t *topic;
    size_t partitions;
    struct buf body;
};

static void read_calls(struct load *load, struct arena *arena, const char *path)
{
    struct error err = {0};
    struct str rest = {0}, line = {0};
    kit_check(io_read_file(arena, path, 512 * MIB, &rest, &err), &err);
    while (str_cut(rest, '\n', &line, &rest)) {
        struct str *call = ARENA_PUSH(arena, load->calls, load->call_count, &err);
        REQUIRE(call && str_starts(line, CALL_START));
        *call = str_skip(line, CALL_START.len);
    }
    REQUIRE(load->call_count > 0);
}

static void on_report(rd_kafka_t *producer, const rd_kafka_message_t *report, void *unused)
{
    (void)producer, (void)unused;
    if (report->err)
        errx(EXIT_FAILURE, "Kafka: %s", rd_kafka_err2str(report->err));
}

static void listen_from_now(rd_kafka_t *consumer, const char *name)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, name, NULL);
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(1);
    for (int partition = kit_partitions(consumer, topic); partition--;) {
        int64_t first = 0, end = 0;
        REQUIRE(!rd_kafka_query_watermark_offsets(consumer, name, partition, &first, &end,
                                                  KIT_PATIENCE_MS));
        rd_kafka_topic_partition_list_add(ends, name, partition)->offset = end;
    }
    REQUIRE(!rd_kafka_assign(consumer, ends));
    rd_kafka_topic_partition_list_destroy(ends);
}

static rd_kafka_headers_t *sign(const struct load *load, struct str body)
{
    struct signature signature;
    struct error err = {0};
    kit_check(sign_message(&load->key, SIGN_REQUEST, str_from(load->agent), body, &signature, &err),
              &err);
    rd_kafka_headers_t *headers = rd_kafka_headers_new(2);
    rd_kafka_header_add(headers, "warden-agent", -1, load->agent, -1);
    rd_kafka_header_add(headers, "warden-signature", -1, signature.text, -1);
    return headers;
}

/* A request's id is a UUID that looks random to the store. Its second half is a hash of the first
 * and of the run, plus the request's number, so that an answer says whose it is. */
static uint64_t scramble(const struct load *load, uint64_t bits)
{
    bits ^= load->seed;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 31) * UINT64_C(0x9E3779B97F4A7C15);
    return bits ^ bits >> 32;
}

static void add_id(const struct load *load, size_t number, struct buf *out)
{
    const uint64_t high = scramble(load, number), low = scramble(load, high) + number;
    buf_printf(out, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
               high >> 32, high >> 16 & 0xFFFF, high & 0xFFFF, low >> 48, low << 16 >> 16);
}

/* Beyond the count if the id is not of this run. */
static uint64_t number_of(const struct load *load, struct str id)
{
    uint64_t halves[2] = {0};
    for (size_t i = 0, digits = 0; i < id.len && digits < 32; i++) {
        const unsigned digit = (unsigned char)id.ptr[i];
        uint64_t *half = &halves[digits / 16];
        if (digit != '-') {
            *half = *half << 4 | ((digit & 0xF) + 9 * (digit >> 6));
            digits++;
        }
    }
    return halves[1] - scramble(load, halves[0]);
}

/* Each pass over the calls has sessions of its own, and keeps to one partition. */
static void send_request(struct load *load, size_t number)
{
    const size_t pass = number / load->call_count;
    struct buf *body = &load->body;
    buf_clear(body);
    buf_add_text(body, "{\"request_id\":\"");
    add_id(load, number, body);
    buf_add_text(body, "\",");
    if (load->agent)
        buf_printf(body, "\"issued_at\":\"%s\",", clock_format(clock_now()).text);
    buf_printf(body, "\"session_id\":\"%.*s-%zu-", RUN_DIGITS, load->run.hex, pass);
    buf_add(body, load->calls[number % load->call_count]);
    struct str text = {0};
    struct error err = {0};
    kit_check(buf_finish(body, &text, &err), &err);
    rd_kafka_headers_t *headers = load->agent ? sign(load, text) : NULL;
    REQUIRE(!rd_kafka_producev(load->producer, RD_KAFKA_V_RKT(load->topic),
                               RD_KAFKA_V_PARTITION((int32_t)(pass % load->partitions)),
                               RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                               RD_KAFKA_V_VALUE(body->ptr, body->len), RD_KAFKA_V_HEADERS(headers),
                               RD_KAFKA_V_END));
}

static void note(struct load *load, rd_kafka_message_t *result)
{
    if (result->err)
        errx(EXIT_FAILURE, "Kafka: %s", rd_kafka_message_errstr(result));
    const struct str id = {result->key, result->key_len};
    const uint64_t number = number_of(load, id);
    if (number < load->count && !load->statuses[number]) {
        const struct str body = {result->payload, result->len};
        const struct str status = kit_member(body, STR("\"status\":\""));
        REQUIRE(status.len);
        load->statuses[number] = status.ptr[0];
        load->answered++;
    }
    rd_kafka_message_destroy(result);
}

static void await_answers(struct load *load, size_t count)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(load->consumer);
    while (load->answered < count) {
        static rd_kafka_message_t *results[CHUNK];
        if (rd_kafka_consume_batch_queue(queue, KIT_PATIENCE_MS, results, 1) < 1)
            errx(EXIT_FAILURE, "%zu of %zu requests were answered", load->answered, count);
        note(load, results[0]);
        const ssize_t more = rd_kafka_consume_batch_queue(queue, 0, results, CHUNK);
        for (ssize_t i = 0; i < more; i++)
            note(load, results[i]);
    }
    rd_kafka_queue_destroy(queue);
}

static struct str call_warden(struct arena *arena, const char *path, struct str json)
{
    const struct http_call call = {.base_url = secure_getenv("WARDEN_URL"),
                                   .token = secure_getenv("WARDEN_TOKEN"),
                                   .path = path,
                                   .json = json};
    struct http_reply reply = {0};
    struct error err = {0};
    kit_check(http_send(arena, &call, &reply, &err), &err);
    if (reply.status != 200)
        errx(EXIT_FAILURE, "%s: HTTP %ld: %.*s", path, reply.status, STR_ARG(reply.body));
    return reply.body;
}

/* Approves the one request that waits and awaits its result. Returns the time of the click. */
static double approve(struct load *load, size_t number, useconds_t pause)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct str waiting = call_warden(&arena, "/v1/approvals", (struct str){0});
    const struct str id = kit_member(waiting, STR("\"id\":\""));
    struct str path = {0};
    struct error err = {0};
    kit_check(arena_printf(&arena, &path, &err, "/v1/approvals/%.*s/approve", STR_ARG(id)), &err);
    load->statuses[number] = 0;
    load->answered--;
    usleep(pause);
    const double clicked = kit_seconds(CLOCK_MONOTONIC);
    call_warden(&arena, path.ptr, STR("{}"));
    await_answers(load, number + 1);
    return clicked;
}

static void send_singly(struct load *load, useconds_t pause)
{
    const bool approves = secure_getenv("WARDEN_TOKEN");
    for (size_t i = 0; i < load->count; i++) {
        usleep(pause);
        rd_kafka_poll(load->producer, 0);
        double began = kit_seconds(CLOCK_MONOTONIC);
        send_request(load, i);
        await_answers(load, i + 1);
        if (approves)
            began = approve(load, i, pause);
        printf("%.7f\n", kit_seconds(CLOCK_MONOTONIC) - began);
    }
}

static void send_backlog(struct load *load)
{
    for (size_t i = 0; i < load->count; i++) {
        send_request(load, i);
        if (i % CHUNK == 0)
            rd_kafka_poll(load->producer, 0);
    }
    REQUIRE(!rd_kafka_flush(load->producer, KIT_PATIENCE_MS));
    REQUIRE(puts("sent") >= 0 && fflush(stdout) == 0);
    await_answers(load, load->count);
}

int main(int argc, char **argv)
{
    program_start();
    static struct load load;
    const char *pause = NULL, *key = NULL;
    const struct option_spec specs[] = {{.name = "pause", .value = &pause},
                                        {.name = "key", .value = &key},
                                        {.name = "agent", .value = &load.agent},
                                        {0}};
    char **operands = options_parse(&(struct options){usage, specs, 5, 5}, argc, argv);
    struct arena arena = arena_with_limit(1024 * MIB);
    struct error err = {0};
    kit_check(!key || sign_key_load(key, &load.key, &err), &err);
    read_calls(&load, &arena, operands[3]);
    load.count = kit_number(operands[4]);
    load.statuses = ARENA_NEW(&arena, char, load.count + 1, &err);
    kit_check(load.statuses, &err);
    load.run = digest_random();
    randombytes_buf(&load.seed, sizeof load.seed);
    load.body = buf_with_limit(MIB);

    load.consumer = kit_consumer(operands[0], "load");
    listen_from_now(load.consumer, operands[2]);
    load.producer = kit_producer(operands[0], pause ? "0" : "20", on_report);
    load.topic = rd_kafka_topic_new(load.producer, operands[1], NULL);
    load.partitions = (size_t)kit_partitions(load.producer, load.topic);
    if (pause)
        send_singly(&load, (useconds_t)kit_number(pause));
    else
        send_backlog(&load);
    printf("%.7f\n%s\n", kit_seconds(CLOCK_MONOTONIC), load.statuses);
    _exit(program_finish(EXIT_DONE)); /* with the clients' threads still running */
}
