/* turn_queue - a queue that serves its users in turn, however much each has put in.
 *
 * Each key has a line of its own, which keeps its order. In a turn, a line gives up items until
 * they have cost TURN_COST together, and then goes to the back (weighted round robin).
 *
 * Memory:  an item belongs to the caller, who embeds a `struct turn` in it.
 * Threads: one at a time.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <sys/queue.h>

/* Where items are requests, their cost is in bytes. */
#define TURN_COST (16 * KIB)

struct turn {
    void *item;
    size_t cost;

    /* The rest is the queue's. */
    TAILQ_ENTRY(turn) link;
    struct turn_line *line; /* from turn_queue_add() to turn_queue_release(); else NULL */
    bool is_taken;
};

struct turn_queue {
    size_t taken_per_key; /* a line waits while so many are taken and not released. May change */
    size_t waiting, taken;
    size_t cost; /* of the items that wait or are taken */

    /* The rest is the queue's. */
    void *lines; /* a tsearch() tree */
    TAILQ_HEAD(, turn_line) ready;
};

/* It holds no memory while it holds no items. It must not move. */
void turn_queue_init(struct turn_queue *queue, size_t taken_per_key);
MUST_CHECK bool turn_queue_add(struct turn_queue *queue, struct str key, struct turn *turn,
                               struct error *err);
/* The next item, or NULL. */
void *turn_queue_take(struct turn_queue *queue);
/* In its place: the next item of the first line among those that have the fewest taken, if those
 * are `most_taken` at most. Else NULL. */
void *turn_queue_take_idlest(struct turn_queue *queue, size_t most_taken);
/* Ends the turn of the item's line. */
void turn_queue_send_back(struct turn_queue *queue, const struct turn *turn);
/* Has to follow every add, whether the item was taken or still waits. Fine if it is in no queue. */
void turn_queue_release(struct turn_queue *queue, struct turn *turn);
/* Of the key's items that wait or are taken. */
size_t turn_queue_cost(const struct turn_queue *queue, struct str key);
