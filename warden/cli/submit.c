/* warden submit - publish requests to Kafka, and wait for their results. */
#include "common/clock.h"
#include "common/log.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/request_file.h"
#include "warden/cli/submit/sender.h"

#include <poll.h>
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

static bool connect_sender(const struct config *config, const struct flags *flags,
                           struct sender *sender, struct error *err)
{
    /* Every agent has a results topic, so a wrong name shows here, and not as a forgery. */
    sender->topic = kafka_name(config, "requests", sender->key ? STR("") : sender->agent);
    if (!kafka_producer_new(config, &sender->producer, err))
        return false;
    if (!kafka_find_topic(sender->producer, kafka_name(config, "results", sender->agent).text, err))
        return err->kind == ERR_INVALID
                   ? fail(err, ERR_INVALID, "%s. Do the rules have an agent \"%s\"?", err->text,
                          flags->agent)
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
