#include "warden/cli/submit/sender.h"
#include "common/clock.h"
#include "common/digest.h"
#include "common/job.h"
#include "warden/model/result.h"
#include "warden/policy/request.h"

#include <stdio.h>

enum { ID_DIGITS = 32 };

#define BATCH_BYTES (8 * MIB)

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

bool sender_add(struct sender *sender, struct str body, struct error *err)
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

bool sender_flush(struct sender *sender, struct error *err)
{
    const bool sent = sender->reader
                          ? result_reader_send(sender->reader, sender->producer, sender->messages,
                                               sender->ids, sender->count, err)
                          : send_and_print_ids(sender, err);
    sender->count = 0;
    arena_release(&sender->arena);
    return sent;
}

void sender_release(struct sender *sender)
{
    result_reader_freep(&sender->reader);
    kafka_producer_freep(&sender->producer);
    arena_release(&sender->arena);
}
