#include "common/turn_queue.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct turn_line {
    struct str key; /* first, so that a key can stand for its line in the tree */
    TAILQ_ENTRY(turn_line) link;
    TAILQ_HEAD(, turn) waiting;
    size_t count, cost, taken;
    size_t spent; /* in its present turn */
    bool is_ready;
    char key_bytes[];
};

static int by_key(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

void turn_queue_init(struct turn_queue *queue, size_t taken_per_key)
{
    *queue = (struct turn_queue){.taken_per_key = taken_per_key};
    TAILQ_INIT(&queue->ready);
}

static struct turn_line *find_line(const struct turn_queue *queue, struct str key)
{
    struct turn_line **found = tfind(&key, &queue->lines, by_key);
    return found ? *found : NULL;
}

static struct turn_line *add_line(struct turn_queue *queue, struct str key)
{
    CLEANUP(freep) struct turn_line *line = calloc(1, sizeof *line + key.len);
    if (!line)
        return NULL;
    if (key.len)
        memcpy(line->key_bytes, key.ptr, key.len);
    line->key = (struct str){line->key_bytes, key.len};
    TAILQ_INIT(&line->waiting);
    return tsearch(line, &queue->lines, by_key) ? TAKE(line) : NULL;
}

static void set_ready(struct turn_queue *queue, struct turn_line *line, bool is_ready)
{
    if (is_ready == line->is_ready)
        return;
    if (is_ready)
        TAILQ_INSERT_TAIL(&queue->ready, line, link);
    else
        TAILQ_REMOVE(&queue->ready, line, link);
    line->is_ready = is_ready;
    line->spent = 0;
}

bool turn_queue_add(struct turn_queue *queue, struct str key, struct turn *turn, struct error *err)
{
    struct turn_line *line = find_line(queue, key) ?: add_line(queue, key);
    if (!line)
        return fail(err, ERR_RETRY, "out of memory");
    turn->line = line;
    turn->is_taken = false;
    TAILQ_INSERT_TAIL(&line->waiting, turn, link);
    line->count++;
    line->cost += turn->cost;
    queue->cost += turn->cost;
    queue->waiting++;
    set_ready(queue, line, true);
    return true;
}

static void *take_from(struct turn_queue *queue, struct turn_line *line)
{
    struct turn *turn = TAILQ_FIRST(&line->waiting);
    TAILQ_REMOVE(&line->waiting, turn, link);
    turn->is_taken = true;
    line->taken++;
    queue->taken++;
    queue->waiting--;
    line->spent += turn->cost;
    if (line->spent >= TURN_COST)
        set_ready(queue, line, false);
    set_ready(queue, line, !TAILQ_EMPTY(&line->waiting));
    return turn->item;
}

void *turn_queue_take(struct turn_queue *queue)
{
    struct turn_line *line = NULL;
    while ((line = TAILQ_FIRST(&queue->ready)) && line->taken >= queue->taken_per_key)
        set_ready(queue, line, false); /* until one of those is released */
    return line ? take_from(queue, line) : NULL;
}

void *turn_queue_take_idlest(struct turn_queue *queue, size_t most_taken)
{
    struct turn_line *idlest = TAILQ_FIRST(&queue->ready);
    for (struct turn_line *line = idlest; line && idlest->taken; line = TAILQ_NEXT(line, link))
        if (line->taken < idlest->taken)
            idlest = line;
    return idlest && idlest->taken <= most_taken ? take_from(queue, idlest) : NULL;
}

void turn_queue_send_back(struct turn_queue *queue, const struct turn *turn)
{
    set_ready(queue, turn->line, false);
    set_ready(queue, turn->line, !TAILQ_EMPTY(&turn->line->waiting));
}

void turn_queue_release(struct turn_queue *queue, struct turn *turn)
{
    struct turn_line *line = TAKE(turn->line);
    if (!line)
        return;
    if (turn->is_taken) {
        line->taken--;
        queue->taken--;
    } else {
        TAILQ_REMOVE(&line->waiting, turn, link);
        queue->waiting--;
    }
    set_ready(queue, line, !TAILQ_EMPTY(&line->waiting));
    line->cost -= turn->cost;
    queue->cost -= turn->cost;
    if (--line->count == 0) {
        tdelete(line, &queue->lines, by_key);
        free(line);
    }
}

size_t turn_queue_cost(const struct turn_queue *queue, struct str key)
{
    const struct turn_line *line = find_line(queue, key);
    return line ? line->cost : 0;
}
