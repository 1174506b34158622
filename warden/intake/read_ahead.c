#include "warden/intake/read_ahead.h"
#include "common/clock.h"
#include "common/kafka_offsets.h"
#include "common/turn_queue.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Shared by the partitions that have messages. Each may keep what one fetch brings, though, so when
 * very many have a backlog it is HELD_MOST_BYTES that stops us. */
#define HELD_BYTES (48 * MIB)
#define SMALLEST_SHARE MIB
#define HELD_MOST_BYTES (128 * MIB)
enum { MESSAGE_BYTES = 400 }; /* what librdkafka and we need for one, beside its content */
enum { FILL_MS = 50 };

struct held {
    struct turn turn;
    STAILQ_ENTRY(held) link;
    struct partition *partition;
    rd_kafka_message_t *record;
    bool is_stored;
};

/* It exists while it has messages here. */
struct partition {
    const char *topic;
    int32_t number;
    LIST_ENTRY(partition) link;
    STAILQ_HEAD(, held) messages;
    size_t bytes;
    bool is_paused;
};

struct read_ahead {
    struct read_ahead_owner owner;
    struct kafka_offsets offsets;
    struct turn_queue lines;
    void *by_name; /* a tsearch() tree of the partitions */
    LIST_HEAD(, partition) partitions;
    size_t partition_count, bytes;

    struct held *run[READ_AHEAD_RUN_MESSAGES];
    rd_kafka_message_t *records[READ_AHEAD_RUN_MESSAGES];
    size_t run_count;

    rd_kafka_topic_partition_list_t *unfetched; /* of the assignment; NULL before the first */
    bool has_started;
};

static int by_name(const void *left, const void *right)
{
    const struct partition *a = left, *b = right;
    return a->number != b->number ? (a->number < b->number ? -1 : 1) : strcmp(a->topic, b->topic);
}

static struct partition *find_partition(const struct read_ahead *ahead, const char *topic,
                                        int32_t number)
{
    struct partition **found =
        tfind(&(struct partition){.topic = topic, .number = number}, &ahead->by_name, by_name);
    return found ? *found : NULL;
}

static struct partition *add_partition(struct read_ahead *ahead, const char *topic, int32_t number)
{
    const size_t size = strlen(topic) + 1;
    CLEANUP(freep) struct partition *partition = calloc(1, sizeof *partition + size);
    if (!partition)
        return NULL;
    partition->topic = memcpy(partition + 1, topic, size);
    partition->number = number;
    STAILQ_INIT(&partition->messages);
    if (!tsearch(partition, &ahead->by_name, by_name))
        return NULL;
    LIST_INSERT_HEAD(&ahead->partitions, partition, link);
    ahead->partition_count++;
    return TAKE(partition);
}

/* Pausing drops what librdkafka has of it, and resuming goes on after the last that we took. */
static void set_paused(const struct read_ahead *ahead, struct partition *partition, bool is_paused)
{
    if (partition->is_paused == is_paused)
        return;
    KAFKA_OWNED_LIST list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partition->topic, partition->number);
    (is_paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(ahead->offsets.consumer,
                                                                         list);
    partition->is_paused = is_paused;
}

static size_t share_of_memory(const struct read_ahead *ahead)
{
    return MAX(HELD_BYTES / ahead->partition_count, SMALLEST_SHARE);
}

static void drop_first(struct read_ahead *ahead, struct partition *partition)
{
    struct held *held = STAILQ_FIRST(&partition->messages);
    STAILQ_REMOVE_HEAD(&partition->messages, link);
    turn_queue_release(&ahead->lines, &held->turn);
    partition->bytes -= held->turn.cost;
    ahead->bytes -= held->turn.cost;
    rd_kafka_message_destroy(held->record);
    free(held);
}

static void drop_partition(struct read_ahead *ahead, struct partition *partition)
{
    while (!STAILQ_EMPTY(&partition->messages))
        drop_first(ahead, partition);
    set_paused(ahead, partition, false);
    tdelete(partition, &ahead->by_name, by_name);
    LIST_REMOVE(partition, link);
    ahead->partition_count--;
    free(partition);
}

static void drop_partitions(struct read_ahead *ahead, const rd_kafka_topic_partition_list_t *list)
{
    for (int i = 0; i < list->cnt; i++) {
        struct partition *partition =
            find_partition(ahead, list->elems[i].topic, list->elems[i].partition);
        if (partition)
            drop_partition(ahead, partition);
    }
}

static void on_rebalance(void *context, bool is_gain, const rd_kafka_topic_partition_list_t *list)
{
    struct read_ahead *ahead = context;
    ahead->owner.end_run(ahead->owner.context);
    drop_partitions(ahead, list);
    rd_kafka_topic_partition_list_destroyp(&ahead->unfetched);
    ahead->unfetched = is_gain ? rd_kafka_topic_partition_list_copy(list) : NULL;
}

bool read_ahead_new(const struct config *config, const char *group, struct read_ahead_owner owner,
                    struct read_ahead **out, struct error *err)
{
    CLEANUP(freep) struct read_ahead *ahead = calloc(1, sizeof *ahead);
    if (!ahead)
        return fail(err, ERR_RETRY, "out of memory");
    ahead->owner = owner;
    turn_queue_init(&ahead->lines, SIZE_MAX);
    if (!kafka_member_new(config, group, (struct kafka_rebalance){on_rebalance, ahead},
                          &ahead->offsets.consumer, err))
        return false;
    *out = TAKE(ahead);
    return true;
}

void read_ahead_free(struct read_ahead *ahead)
{
    while (!LIST_EMPTY(&ahead->partitions))
        drop_partition(ahead, LIST_FIRST(&ahead->partitions));
    kafka_consumer_free(ahead->offsets.consumer);
    rd_kafka_topic_partition_list_destroyp(&ahead->unfetched);
    free(ahead);
}

rd_kafka_t *read_ahead_consumer(const struct read_ahead *ahead)
{
    return ahead->offsets.consumer;
}

/* Takes the record over if it succeeds. */
static bool hold(struct read_ahead *ahead, rd_kafka_message_t **record, struct error *err)
{
    const char *topic = rd_kafka_topic_name((*record)->rkt);
    const int32_t number = (*record)->partition;
    struct partition *partition =
        find_partition(ahead, topic, number) ?: add_partition(ahead, topic, number);
    CLEANUP(freep) struct held *held = calloc(1, sizeof *held);
    if (!partition || !held)
        return fail(err, ERR_RETRY, "out of memory");
    held->turn = (struct turn){.item = held, .cost = kafka_size(*record) + MESSAGE_BYTES};
    if (!turn_queue_add(&ahead->lines, ahead->owner.sender(ahead->owner.context, *record),
                        &held->turn, err))
        return false;
    held->partition = partition;
    held->record = TAKE(*record);
    partition->bytes += held->turn.cost;
    ahead->bytes += held->turn.cost;
    STAILQ_INSERT_TAIL(&partition->messages, held, link);
    (void)TAKE(held);
    if (partition->bytes > share_of_memory(ahead))
        set_paused(ahead, partition, true);
    return true;
}

bool read_ahead_fill(struct read_ahead *ahead, int wait_ms, struct error *err)
{
    if (ahead->bytes >= HELD_MOST_BYTES)
        clock_sleep(MIN(wait_ms, 1));
    for (int64_t end = 0; ahead->bytes < HELD_MOST_BYTES && (!end || clock_monotonic_ms() < end);) {
        CLEANUP(rd_kafka_message_destroyp)
        rd_kafka_message_t *record = kafka_poll(ahead->offsets.consumer, end ? 0 : wait_ms);
        if (!record)
            break;
        if (!hold(ahead, &record, err))
            return false;
        end = end ?: clock_monotonic_ms() + FILL_MS;
    }
    return true;
}

size_t read_ahead_waiting(const struct read_ahead *ahead)
{
    return ahead->lines.waiting;
}

struct read_ahead_run read_ahead_take(struct read_ahead *ahead, size_t cost, size_t per_sender)
{
    REQUIRE(ahead->run_count == 0);
    struct read_ahead_run run = {.records = ahead->records};
    ahead->lines.taken_per_key = per_sender;
    while (run.count < READ_AHEAD_RUN_MESSAGES && run.cost < cost) {
        struct held *held = turn_queue_take(&ahead->lines);
        if (!held)
            break;
        ahead->run[run.count] = held;
        ahead->records[run.count++] = held->record;
        run.cost += held->turn.cost;
    }
    ahead->run_count = run.count;
    return run;
}

/* Drops what is stored at the partition's start, and adds that range to the lists. */
static void pass_stored(struct read_ahead *ahead, struct partition *partition,
                        rd_kafka_topic_partition_list_t *firsts,
                        rd_kafka_topic_partition_list_t *nexts)
{
    const struct held *held = STAILQ_FIRST(&partition->messages);
    if (!held->is_stored)
        return;
    rd_kafka_topic_partition_list_add(firsts, partition->topic, partition->number)->offset =
        held->record->offset;
    rd_kafka_topic_partition_t *next =
        rd_kafka_topic_partition_list_add(nexts, partition->topic, partition->number);
    for (; held && held->is_stored; held = STAILQ_FIRST(&partition->messages)) {
        next->offset = held->record->offset + 1;
        drop_first(ahead, partition);
    }
    if (!held)
        drop_partition(ahead, partition);
    else if (partition->bytes < share_of_memory(ahead) / 2)
        set_paused(ahead, partition, false);
}

void read_ahead_end_run(struct read_ahead *ahead, bool is_stored)
{
    for (size_t i = 0; i < ahead->run_count; i++) {
        ahead->run[i]->is_stored = is_stored;
        turn_queue_release(&ahead->lines, &ahead->run[i]->turn);
    }
    ahead->run_count = 0;

    KAFKA_OWNED_LIST firsts = rd_kafka_topic_partition_list_new(1);
    KAFKA_OWNED_LIST nexts = rd_kafka_topic_partition_list_new(1);
    KAFKA_OWNED_LIST restarted = rd_kafka_topic_partition_list_new(0);
    for (struct partition *next = LIST_FIRST(&ahead->partitions), *at; (at = next);) {
        next = LIST_NEXT(at, link);
        pass_stored(ahead, at, firsts, nexts);
    }
    kafka_offsets_pass(&ahead->offsets, firsts, nexts, restarted);
    drop_partitions(ahead, restarted);
    kafka_offsets_rewind(&ahead->offsets, restarted);
}

/* A partition's end is known from the first answer to a fetch on. */
static bool has_fetched(rd_kafka_t *consumer, const rd_kafka_topic_partition_t *partition)
{
    int64_t start = 0, end = 0;
    return !rd_kafka_get_watermark_offsets(consumer, partition->topic, partition->partition, &start,
                                           &end) &&
           end >= 0;
}

bool read_ahead_is_reading(struct read_ahead *ahead)
{
    rd_kafka_t *consumer = ahead->offsets.consumer;
    rd_kafka_topic_partition_list_t *left = ahead->unfetched;
    while (!ahead->has_started && left && left->cnt &&
           has_fetched(consumer, &left->elems[left->cnt - 1]))
        rd_kafka_topic_partition_list_del_by_idx(left, left->cnt - 1);
    ahead->has_started |= left && left->cnt == 0;

    char *id = rd_kafka_memberid(consumer);
    const bool is_member = id && id[0];
    rd_kafka_mem_free(consumer, id);
    return ahead->has_started && is_member;
}
