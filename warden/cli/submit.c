/* warden submit - publish requests to Kafka, and wait for their results. */
#include "common/clock.h"
#include "common/digest.h"
#include "common/job.h"
#include "common/log.h"
#include "common/sign.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/request_file.h"
#include "warden/cli/result_reader.h"
#include "warden/model/result.h"
#include "warden/policy/request.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden submit --agent NAME [--key FILE] [--wait [--timeout SPAN]] [FILE]\n"
    "\n"
    "Publishes requests to Kafka, and prints the id of each. FILE or standard input holds JSON\n"
    "Lines, pretty-printed requests or an array of them.\n"
    "\n"
    "  --key FILE       sign them, adding request_id and issued_at where they are missing.\n"
    "                   Without a key they go to the agent's own topic\n"
    "  --wait           print the results instead, until all are final. Exit with 0 only if all\n"
    "                   are allowed or succeeded\n"
    "  --timeout SPAN   stop waiting this long after the start, such as 30s. Nothing is withdrawn\n"
    "  --config FILE    needs the setting kafka\n"
    "\n"
    "Example: warden submit --agent assistant --wait request.json\n";

struct flags {
    const char *config_path, *agent, *key_path, *path;
    bool wait;
    int64_t deadline;
};

static bool read_flags(int argc, char **argv, struct flags *flags, struct error *err)
{
    const char *timeout = NULL;
    *flags = (struct flags){.deadline = INT64_MAX};
    const struct option_spec specs[] = {
        {"config", .value = &flags->config_path},
        {"agent", .value = &flags->agent, .required = true},
        {"key", .value = &flags->key_path},
        {"wait", .given = &flags->wait},
        {"timeout", .value = &timeout},
        {0},
    };
    flags->path = options_parse(&(struct options){usage, specs, 0, 1}, argc, argv)[0];
    if (!args_check_agent(str_from(flags->agent), err))
        return false;
    if (!timeout)
        return true;
    int64_t span = 0;
    if (!flags->wait)
        return fail(err, ERR_INVALID, "--timeout needs --wait");
    if (!clock_parse_span(str_from(timeout), &span, err))
        return fail_context(err, "--timeout");
    flags->deadline = clock_monotonic_ms() + span;
    return true;
}

/* Well over what a warden accepts, and under what a broker does. */
#define SENDER_LINE_BYTES (900 * KIB)
enum { SENDER_BATCH = 256, ID_DIGITS = 32 };

#define BATCH_BYTES (8 * MIB)

/* Publishes in batches and in order. Nothing is judged here: what is malformed goes out as it is,
 * so that the warden answers it. */
struct sender {
    struct str agent;
    const struct sign_key *key; /* NULL for an agent with a topic of its own */
    struct kafka_name topic;
    struct kafka_producer *producer;
    struct result_reader *reader; /* NULL: print each request's id instead */

    struct arena arena;
    struct kafka_message messages[SENDER_BATCH];
    struct str ids[SENDER_BATCH];
    size_t count;
};

static bool lacks(const struct json *object, const char *key)
{
    const struct json *value = json_get(object, key);
    return !value || value->type == JSON_NULL;
}

static bool fill_in(struct arena *arena, struct str *body, struct error *err)
{
    const struct json *root = NULL;
    if (body->len > REQUEST_MAX_BYTES)
        return true;
    if (!json_parse(arena, *body, JSON_REQUEST_DEPTH, &root, err))
        return err->kind == ERR_INVALID;
    const bool no_id = lacks(root, "request_id"), no_time = lacks(root, "issued_at");
    if (root->type != JSON_OBJECT || !(no_id || no_time))
        return true;

    CLEANUP(buf_release) struct buf text = buf_with_limit(BATCH_BYTES);
    json_open(&text, NULL, '{');
    JSON_EACH (member, root) {
        if ((no_id && str_is(member->key, "request_id")) ||
            (no_time && str_is(member->key, "issued_at")))
            continue;
        json_put_key(&text, member->key);
        json_put_value(&text, NULL, member);
    }
    if (no_id) {
        const struct digest random = digest_random();
        json_put_string(&text, "request_id", (struct str){random.hex, ID_DIGITS});
    }
    if (no_time)
        json_put_text(&text, "issued_at", clock_format(clock_now()).text);
    json_close(&text, '}');
    return arena_copy_buf(arena, &text, body, err);
}

/* Read as the warden will read it. Empty if the answer can only come under the derived id. */
static bool find_id(struct arena *arena, struct str body, struct str *id, struct error *err)
{
    struct request request;
    const bool parsed = request_parse(arena, body, &request, err);
    *id = request.request_id;
    return parsed || err->kind == ERR_INVALID;
}

static bool send_and_print_ids(struct sender *sender, struct error *err)
{
    const bool all = kafka_send(sender->producer, sender->messages, sender->count, err);
    for (size_t i = 0; i < sender->count; i++) {
        const struct kafka_message *sent = &sender->messages[i];
        const struct derived_id derived = result_derive_id(str_from(sent->topic), sent->partition,
                                                           sent->offset, sent->time_ms, sent->body);
        if (sent->delivered)
            puts(sender->ids[i].len ? sender->ids[i].ptr : derived.text);
    }
    fflush(stdout);
    return all;
}

static bool sender_flush(struct sender *sender, struct error *err)
{
    const bool sent = sender->reader
                          ? result_reader_send(sender->reader, sender->producer, sender->messages,
                                               sender->ids, sender->count, err)
                          : send_and_print_ids(sender, err);
    sender->count = 0;
    arena_release(&sender->arena);
    return sent;
}

static bool wait_for_turn(struct sender *sender, struct str id, struct error *err)
{
    if (!sender->reader || !id.len ||
        !(str_list_has((struct str_list){sender->ids, sender->count}, id) ||
          result_reader_is_open(sender->reader, id)))
        return true;
    return sender_flush(sender, err) && result_reader_wait(sender->reader, id, err);
}

static bool sign(struct sender *sender, struct kafka_message *message, struct error *err)
{
    struct signature *signature = ARENA_NEW(&sender->arena, struct signature, 1, err);
    if (!signature ||
        !sign_message(sender->key, SIGN_REQUEST, sender->agent, message->body, signature, err))
        return false;
    message->headers[0] = (struct kafka_header){HEADER_AGENT, sender->agent};
    message->headers[1] = (struct kafka_header){HEADER_SIGNATURE, str_from(signature->text)};
    return true;
}

/* With a key, adds the request_id and issued_at that an object lacks, and signs. A request that
 * repeats the id of one still awaited first waits for that one's final result. */
static bool sender_add(struct sender *sender, struct str body, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(2 * REQUEST_ARENA_BYTES);
    struct str id;
    if ((sender->key && !fill_in(&scratch, &body, err)) || !find_id(&scratch, body, &id, err) ||
        !wait_for_turn(sender, id, err))
        return false;

    if (sender->count == 0)
        sender->arena = arena_with_limit(4 * BATCH_BYTES);
    /* One Kafka key, and so one partition: the requests are judged in the order given. */
    struct kafka_message *message = &sender->messages[sender->count];
    *message = (struct kafka_message){.topic = sender->topic.text, .key = sender->agent};
    if (!arena_copy(&sender->arena, body, &message->body, err) ||
        !arena_copy(&sender->arena, id, &sender->ids[sender->count], err) ||
        (sender->key && !sign(sender, message, err)))
        return false;
    sender->count++;
    return (sender->count < SENDER_BATCH && sender->arena.used < BATCH_BYTES) ||
           sender_flush(sender, err);
}

static void sender_release(struct sender *sender)
{
    result_reader_freep(&sender->reader);
    kafka_producer_freep(&sender->producer);
    arena_release(&sender->arena);
}

static bool connect_sender(const struct config *config, const struct flags *flags,
                           struct sender *sender, struct error *err)
{
    /* Every agent on Kafka has a results topic, so a wrong name shows here, and not as a forgery.
     */
    sender->topic = kafka_name(config, "requests", sender->key ? STR("") : sender->agent);
    if (!kafka_producer_new(config, &sender->producer, err))
        return false;
    if (!kafka_find_topic(sender->producer, kafka_name(config, "results", sender->agent).text, err))
        return err->kind == ERR_INVALID
                   ? fail(err, ERR_INVALID,
                          "%s. Do the rules have an agent \"%s\"? One with `auth: token` asks over "
                          "HTTP",
                          err->text, flags->agent)
                   : fail_context(err, "Kafka at %s", config_text(config, "kafka"));
    if (!kafka_find_topic(sender->producer, sender->topic.text, err))
        return sender->key || err->kind != ERR_INVALID
                   ? false
                   : fail(err, ERR_INVALID, "%s. If %s has a key, pass it with --key", err->text,
                          flags->agent);
    return !flags->wait ||
           result_reader_new(config, sender->agent, flags->deadline, &sender->reader, err);
}

static bool input_may_block(const struct request_file *file)
{
    return file->lines == stdin && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0;
}

static bool send_all(struct request_file *file, struct sender *sender, bool *all_sent,
                     struct error *err)
{
    file->line.limit = SENDER_LINE_BYTES;
    *all_sent = true;
    for (size_t number = 1; request_file_next(file); number++) {
        struct str body;
        if (!buf_finish(&file->line, &body, err)) {
            log_error("request %zu was not sent: it is far over the limit of %zu KiB", number,
                      REQUEST_MAX_BYTES / KIB);
            *all_sent = false;
        } else if (!sender_add(sender, body, err)) {
            return false;
        }
        if (input_may_block(file) && !sender_flush(sender, err))
            return false;
    }
    return request_file_finish(file, err) && sender_flush(sender, err);
}

int cmd_submit(int argc, char **argv)
{
    struct error err = {0};
    struct flags flags;
    const char *brokers = NULL;
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    CLEANUP(request_file_close) struct request_file file = {0};
    if (!read_flags(argc, argv, &flags, &err) || !config_load(flags.config_path, &config, &err) ||
        !config_require(config, "kafka", &brokers, &err) ||
        (flags.key_path && !sign_key_load(flags.key_path, &key, &err)) ||
        !request_file_open(flags.path, &file, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(sender_release)
    struct sender sender = {.agent = str_from(flags.agent), .key = flags.key_path ? &key : NULL};
    bool all_sent = false;
    if (!connect_sender(config, &flags, &sender, &err) ||
        !send_all(&file, &sender, &all_sent, &err) ||
        (flags.wait && !result_reader_wait(sender.reader, (struct str){0}, &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    return all_sent && (!flags.wait || result_reader_all_done(sender.reader)) ? EXIT_DONE
                                                                              : EXIT_NOT_DONE;
}
